// Builds the tasks from their fields. Outputs come first, since other tasks look them up.
import type { Action, TaskSpec, Value } from "../pipeline.ts";
import { UsageError } from "../pipeline.ts";
import { shellAction } from "./command.ts";
import { pathsIn, readPath, readPaths, readResources, readVariableNames, toPaths } from "./fields.ts";
import { LIMITS, overLimit } from "./limits.ts";
import { descend, type Provider, resolve, type Scope } from "./lookup.ts";
import { expandTasks, type Instance } from "./matrix.ts";
import { isGlob, isInside } from "./paths.ts";
import { TaskIndex } from "./select.ts";
import { didYouMean } from "./suggest.ts";
import type { Mapping, Place, Scalar, Tree } from "./tree.ts";
import { asBoolean, asMap, asText, fail, field, flatten, keyOf, list, locationOf, nothing, toValue } from "./tree.ts";

interface Draft extends Instance {
  enabled: boolean;
  outputs: Tree;
  /** The parameters that it looked up. */
  params: Map<string, Value>;
}

const ONLY_FOR_COMMANDS = ["inputs", "outputs", "env", "args", "resources", "metrics", "figures"];

export class TaskBuilder {
  readonly #root: string;
  readonly #params: Tree;
  readonly #drafts: Draft[];
  readonly #index: TaskIndex<Draft>;
  readonly #members = new Map<Draft, Draft[]>();
  readonly #paramValues = new Map<Tree, Value>();
  #links = 0;
  /** Lookups of parameters that no key depends on. */
  readonly scope: Scope = { params: (path, place) => this.#param(path, place) };
  readonly matrices: string[];

  constructor(tasks: Mapping, params: Tree, root: string) {
    this.#root = root;
    this.#params = params;
    this.matrices = [...tasks.entries]
      .filter(([, task]) => task.kind === "map" && field(task, "matrix"))
      .map(([name]) => name);
    this.#drafts = expandTasks(tasks, this.scope).map((instance) => this.#draft(instance));
    this.#index = new TaskIndex(this.#drafts, this.matrices);
  }

  /** Without `upstream`, which needs all of them. */
  build(): TaskSpec[] {
    return this.#drafts.filter((draft) => draft.enabled).map((draft) => this.#build(draft));
  }

  disabled(): Record<string, string[]> {
    const removed = this.#drafts.filter((draft) => !draft.enabled);
    return Object.fromEntries(removed.map(({ name, outputs }) => [name, pathsIn(outputs).map((path) => path.text)]));
  }

  /** The tasks that a list of names stands for. With `opened`, a group gives its members. */
  named(names: Tree | undefined, opened: boolean): string[] {
    const drafts = names ? this.#named(resolve(names, this.scope)) : [];
    return (opened ? this.#executing(drafts) : drafts).map((draft) => draft.name);
  }

  #draft(instance: Instance): Draft {
    const draft: Draft = { ...instance, enabled: true, outputs: nothing(instance.place), params: new Map() };
    const condition = instance.fields.entries.get("if");
    if (condition) draft.enabled = asBoolean(resolve(condition, this.#plainScope(draft)), '"if"');
    try {
      draft.outputs = readPaths(this.#field(draft, "outputs", this.#keyedScope(draft)), this.#root);
    } catch (error) {
      // A task is often turned off just because a parameter that it needs has no value.
      if (draft.enabled || !(error instanceof UsageError)) throw error;
    }
    return draft;
  }

  #build(draft: Draft): TaskSpec {
    const [plain, keyed] = [this.#plainScope(draft), this.#keyedScope(draft)];
    const needs = new Set(isGroup(draft) ? this.#membersOf(draft, []) : this.#executing(this.#needs(draft)));
    const tasks: Provider = (path, place) => this.#taskOutputs(path, place);
    const inputs = readPaths(this.#field(draft, "inputs", { ...keyed, tasks }), this.#root);
    const outputs = this.#provider(draft.outputs, "output");
    // A path that reaches the command without being an input must still be built first, and be in the key.
    const neededTasks: Provider = (path, place) => this.#taskOutputs(path, place, needs);
    const module = field(draft.fields, "module") && readPath(this.#field(draft, "module", keyed), this.#root);
    const action = this.#action(draft, module, { ...keyed, tasks: neededTasks, outputs }, inputs);

    const glob = pathsIn(draft.outputs).find((path) => isGlob(path.text));
    if (glob) fail(glob, `the output "${glob.text}" is a glob. Name each file, or the folder that holds them.`);
    const positions = [...pathsIn(inputs), ...pathsIn(draft.outputs), ...(module ? [module] : [])].map((path) => {
      const { line, column } = locationOf(path);
      return [path.text, [line, column]];
    });
    this.#spend(needs.size, draft.place);
    const description = this.#field(draft, "description", plain);
    return {
      name: draft.name,
      description: description.kind === "scalar" ? description.text.trim() : undefined,
      matrix: draft.matrix,
      location: locationOf(draft.place),
      positions: Object.fromEntries(positions),
      action,
      inputs: toPaths(inputs),
      outputs: toPaths(draft.outputs),
      upstream: [],
      needs: [...needs].map((needed) => needed.name),
      env: readVariableNames(this.#field(draft, "env", keyed)),
      params: Object.fromEntries(draft.params),
      resources: readResources(this.#field(draft, "resources", plain)),
      metrics: this.#shownOutput(draft, "metrics", { ...plain, outputs }),
      figures: this.#shownOutput(draft, "figures", { ...plain, outputs }),
    };
  }

  #action(draft: Draft, module: Scalar | undefined, scope: Scope, inputs: Tree): Action {
    const [run, args] = [field(draft.fields, "run"), field(draft.fields, "args")];
    if (run && module) fail(keyOf(run), `"${draft.name}" has both "run" and "module". Keep one.`);
    if (module) {
      const refuse = (number: Scalar) =>
        fail(number, `"args" cannot hold ${number.text}. Use null or a finite number.`);
      const values = toValue(asMap(this.#field(draft, "args", scope), '"args"'), refuse);
      return { kind: "module", path: module.text, args: values as Record<string, Value> };
    }
    if (run?.kind === "scalar") {
      if (args) fail(keyOf(args), '"args" are for a module. In "run", look values up as ${{ params.NAME }}.');
      return shellAction(run, { ...scope, inputs: this.#provider(inputs, "input") });
    }
    const stray = ONLY_FOR_COMMANDS.find((key) => field(draft.fields, key));
    if (stray) fail(draft.place, `"${draft.name}" has "${stray}" but nothing to execute. Give it "run" or "module".`);
    return { kind: "group" };
  }

  #shownOutput(draft: Draft, key: string, scope: Scope): string | undefined {
    if (!field(draft.fields, key)) return undefined;
    const path = readPath(this.#field(draft, key, scope), this.#root);
    const outputs = pathsIn(draft.outputs).map((output) => output.text);
    if (outputs.some((output) => output === path.text || isInside(path.text, output))) return path.text;
    return fail(
      path,
      `"${key}" must be among the task's outputs, and "${path.text}" is not.${didYouMean(path.text, outputs)}`,
    );
  }

  #field(draft: Draft, key: string, scope: Scope): Tree {
    const tree = field(draft.fields, key);
    return tree ? resolve(tree, scope) : nothing(draft.place);
  }

  #plainScope(draft: Draft): Scope {
    return { ...this.scope, matrix: this.#provider(draft.values, "matrix value") };
  }

  /** Also notes the parameters, to explain a rerun. */
  #keyedScope(draft: Draft): Scope {
    const params: Provider = (path, place) => {
      const found = this.#param(path, place);
      if (!this.#paramValues.has(found)) this.#paramValues.set(found, toValue(found));
      draft.params.set(path, this.#paramValues.get(found) ?? null);
      return found;
    };
    return { ...this.#plainScope(draft), params };
  }

  #param(path: string, place: Place): Tree {
    return this.#provider(this.#params, "parameter")(path, place);
  }

  #provider(tree: Tree, noun: string): Provider {
    return (path, place) => {
      const found = descend(tree, path, { place, noun });
      this.#spend(found.size + (found.kind === "scalar" ? found.text.length >> 6 : 0), place);
      return found;
    };
  }

  #taskOutputs(path: string, place: Place, needs?: Set<Draft>): Tree {
    const [, name, output] =
      /^(.+?)\.outputs(?:\.(.+))?$/s.exec(path) ??
      fail(place, "of a task, only its outputs can be looked up: tasks.NAME.outputs or tasks.NAME.outputs.KEY.");
    const selected = this.#find(name, place);
    const executing = this.#executing(selected);
    const has = ({ outputs }: Draft) => outputs.kind === "map" && outputs.entries.has(output);
    const givers = output === undefined ? executing : executing.filter(has);
    if (executing.length > 0 && givers.length === 0) {
      const names = executing.flatMap(({ outputs }) => (outputs.kind === "map" ? [...outputs.entries.keys()] : []));
      fail(place, `"${name}" has no output named "${output}".${didYouMean(output, new Set(names))}`);
    }
    for (const giver of givers) needs?.add(giver);

    const pick = ({ outputs }: Draft) => descend(outputs, output ?? "", { place, noun: "output" });
    // One task of a matrix keeps its shape only if all its values are given, whatever the matrix's size.
    const [first] = selected;
    const values = first?.matrix ? Object.keys(first.matrix).length : 0;
    const single =
      selected.length === 1 && !isGroup(first) && (name.includes("[") ? name.split("=").length > values : values === 0);
    if (single && !first.enabled) return nothing(place);
    if (single && output !== undefined) return pick(first);
    const paths = givers.flatMap((giver) => pathsIn(pick(giver)));
    this.#spend(paths.length, place);
    return list(
      place,
      paths.sort((a, b) => (a.text < b.text ? -1 : 1)),
    );
  }

  #find(name: string, place: Place): Draft[] {
    return this.#index.find(name) ?? fail(place, this.#index.unknown(name));
  }

  #named(names: Tree): Draft[] {
    const drafts = flatten(names).flatMap((name) => this.#find(asText(name, "a task's name"), name));
    return [...new Set(drafts)].filter((draft) => draft.enabled);
  }

  #needs(draft: Draft): Draft[] {
    return this.#named(this.#field(draft, "needs", this.#plainScope(draft)));
  }

  /** Replaces groups by their members, and leaves out what `if` removed. */
  #executing(drafts: Draft[], trail: Draft[] = []): Draft[] {
    const enabled = drafts.filter((draft) => draft.enabled);
    return [...new Set(enabled.flatMap((draft) => (isGroup(draft) ? this.#membersOf(draft, trail) : draft)))];
  }

  #membersOf(group: Draft, trail: Draft[]): Draft[] {
    if (trail.includes(group)) {
      const cycle = [...trail.slice(trail.indexOf(group)), group].map((draft) => draft.name);
      fail(group.place, `these groups form a cycle: ${cycle.join(" → ")}.`);
    }
    if (trail.length > LIMITS.nesting) fail(group.place, overLimit("too many groups within groups", LIMITS.nesting));
    const members = this.#members.get(group) ?? this.#executing(this.#needs(group), [...trail, group]);
    this.#members.set(group, members);
    return members;
  }

  #spend(links: number, place: Place): void {
    this.#links += links;
    if (this.#links > LIMITS.links) fail(place, overLimit("too many looked-up values over all tasks", LIMITS.links));
  }
}

function isGroup({ fields }: Instance): boolean {
  return !field(fields, "run") && !field(fields, "module");
}
