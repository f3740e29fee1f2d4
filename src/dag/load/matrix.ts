// Expands each entry under `tasks` into one instance per combination of its matrix.
import { LIMITS, overLimit } from "./limits.ts";
import { resolve, type Scope } from "./lookup.ts";
import { asMap, asText, fail, field, flatten, keyOf, type Mapping, mapping, type Place, type Tree } from "./tree.ts";

export interface Instance {
  name: string;
  place: Place;
  fields: Mapping;
  /** The labels in its name. */
  matrix?: Record<string, string>;
  /** What `${{ matrix }}` looks up. */
  values: Mapping;
}

type Choice = [axis: string, label: string, value: Tree];

export function expandTasks(tasks: Mapping, scope: Scope): Instance[] {
  let total = 0;
  // Everything is counted before anything is expanded, so that a runaway matrix is refused at once.
  const entries = [...tasks.entries].map(([name, tree]) => {
    const place = keyOf(tree);
    if (!/^[^-[\]\p{Cc}][^[\]\p{Cc}]*$/u.test(name)) {
      fail(
        place,
        `${JSON.stringify(name)} cannot name a task: it must not hold brackets or line breaks, or start with -.`,
      );
    }
    const fields = asMap(tree, `the task "${name}"`);
    const matrix = field(fields, "matrix");
    const axes = matrix ? [...asMap(resolve(matrix, scope), '"matrix"').entries].map(choicesOf) : [];
    const count = axes.reduce((product, choices) => product * choices.length, 1);
    total += count;
    if (total > LIMITS.tasks) {
      fail(matrix ?? place, overLimit(`"${name}" brings the tasks to ${total.toLocaleString("en-US")}`, LIMITS.tasks));
    }
    return { name, place, fields, axes, count };
  });

  return entries.flatMap(({ name, place, fields, axes, count }): Instance[] => {
    if (axes.length === 0) return [{ name, place, fields, values: mapping(place) }];
    if (count === 0) return [];
    const combinations = axes.reduce<Choice[][]>(
      (earlier, choices) => earlier.flatMap((combination) => choices.map((choice) => [...combination, choice])),
      [[]],
    );
    return combinations.map((combination) => ({
      name: `${name}[${combination.map(([axis, label]) => `${axis}=${label}`).join(",")}]`,
      place,
      fields,
      matrix: Object.fromEntries(combination.map(([axis, label]) => [axis, label])),
      values: mapping(place, new Map(combination.map(([axis, , value]) => [axis, value]))),
    }));
  });
}

function choicesOf([axis, values]: [string, Tree]): Choice[] {
  const labels = new Set<string>();
  const items = values.kind === "list" && !values.items.some((item) => item.kind === "list") ? values.items : undefined;
  return (items ?? flatten(values)).map((value) => {
    const label = labelOf(value, axis);
    if (labels.has(label)) fail(value, `the matrix lists ${axis}=${label} twice.`);
    labels.add(label);
    return [axis, label, value];
  });
}

function labelOf(value: Tree, axis: string): string {
  if (value.kind === "scalar") return value.text;
  const name = value.kind === "map" ? field(value, "name") : undefined;
  return asText(name ?? fail(value, `a map among the values of "${axis}" needs a "name", to name its task.`), '"name"');
}
