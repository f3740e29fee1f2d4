// Reads and writes LightGBM's text model format, version 4.
import { linkSplits, type Model, type Split, type Tree } from "./model.ts";

/** The bits of `decision_type`. With neither kind of missing value, NaN counts as 0. */
const DECISION = { categorical: 1, missingLeft: 2, zeroIsMissing: 4, nanIsMissing: 8 };
const OBJECTIVES = { squared: "regression", logistic: "binary sigmoid:1" };
/** These predict the plain sum of their trees. */
const SUMMING_OBJECTIVES = ["regression", "regression_l1", "huber", "fair", "quantile", "mape"];

function decisionOf({ categories, missingLeft, zeroIsMissing }: Split): number {
  if (categories) return DECISION.categorical | DECISION.nanIsMissing;
  return (missingLeft ? DECISION.missingLeft : 0) | (zeroIsMissing ? DECISION.zeroIsMissing : DECISION.nanIsMissing);
}

function toBits(categories: number[]): Uint32Array {
  const words = new Uint32Array((categories.reduce((a, b) => Math.max(a, b), 0) >> 5) + 1);
  for (const category of categories) words[category >> 5] |= 1 << category;
  return words;
}

function fromBits(words: number[]): number[] {
  const bits = [...Array(32).keys()];
  return words.flatMap((word, at) =>
    word ? bits.filter((bit) => (word >>> bit) & 1).map((bit) => 32 * at + bit) : [],
  );
}

function writeFields(fields: Record<string, Iterable<number | string>>): string {
  const write = (item: number | string) => (typeof item === "number" ? String(item).replace("Infinity", "inf") : item);
  return Object.entries(fields)
    .map(([name, items]) => `${name}=${Array.from(items, write).join(" ")}\n`)
    .join("");
}

function writeTree(
  { splits, values, counts = new Int32Array(values.length) }: Tree,
  index: number,
  base: number,
): string {
  const links = linkSplits(splits);
  const sets = splits.flatMap(({ categories }) => (categories ? [toBits(categories)] : []));
  const boundaries = [0];
  for (const [set, words] of sets.entries()) boundaries.push(boundaries[set] + words.length);
  const splitCounts = splits.map(() => 0);
  for (let split = splits.length - 1; split >= 0; split--) {
    for (const child of links[split]) splitCounts[split] += child < 0 ? counts[~child] : splitCounts[child];
  }
  let nextSet = 0;
  return writeFields({
    Tree: [index],
    num_leaves: [values.length],
    num_cat: [sets.length],
    split_feature: splits.map(({ column }) => column),
    split_gain: splits.map(({ gain }) => gain),
    threshold: splits.map(({ categories, threshold }) => (categories ? nextSet++ : threshold)),
    decision_type: splits.map(decisionOf),
    left_child: links.map(([left]) => left),
    right_child: links.map(([, right]) => right),
    leaf_value: values.map((value) => value + base),
    leaf_count: counts,
    internal_count: splitCounts,
    ...(sets.length > 0 && { cat_boundaries: boundaries, cat_threshold: sets.flatMap((words) => [...words]) }),
    shrinkage: [1],
  });
}

/** LightGBM reads the columns in the order of `model.columns`. Spaces in their names become `_`, as it has them. */
export function toLightGbm({ kind, loss, columns, base, trees }: Model): string {
  if (kind !== "leafwise") throw new Error("LightGBM's format holds leaf-wise trees only; use toCatBoost");
  const header = writeFields({
    version: ["v4"],
    num_class: [1],
    num_tree_per_iteration: [1],
    label_index: [0],
    max_feature_idx: [columns.length - 1],
    objective: [OBJECTIVES[loss]],
    feature_names: columns.map((name) => name.replace(/\s/g, "_")),
    feature_infos: columns.map(() => "none"),
  });
  // The format has no constant, so the first tree carries it.
  const carriers = trees.length > 0 ? trees : [{ splits: [], values: Float64Array.of(0) }];
  const written = carriers.map((tree, index) => writeTree(tree, index, index === 0 ? base : 0));
  return [`tree\n${header}`, ...written, "end of trees\n"].join("\n");
}

/** The `name=value` lines of the header or of one tree. */
class Section {
  readonly #line: number;
  readonly #fields = new Map<string, { text: string; line: number }>();

  constructor(line: number) {
    this.#line = line;
  }

  add(text: string, line: number): void {
    const [name] = text.split("=", 1);
    this.#fields.set(name, { text: text.slice(name.length + 1), line });
  }

  text(name: string): string | undefined {
    return this.#fields.get(name)?.text;
  }

  error(name: string, cause: string): Error {
    return new Error(`LightGBM model, line ${this.#fields.get(name)?.line ?? this.#line}: ${name} ${cause}`);
  }

  numbers(name: string, count: number, isValid = (value: number) => !Number.isNaN(value)): number[] {
    const words = this.text(name)?.split(" ").filter(Boolean) ?? [];
    if (words.length !== count) throw this.error(name, `has ${words.length} values, not ${count}`);
    return words.map((word) => {
      const value = Number(word.replace("inf", "Infinity"));
      if (!isValid(value)) throw this.error(name, `cannot be ${word}`);
      return value;
    });
  }

  wholeNumbers(name: string, count: number, least = 0, limit = 2 ** 32): number[] {
    return this.numbers(name, count, (value) => Number.isInteger(value) && value >= least && value < limit);
  }
}

function readCategorySets(section: Section): number[][] {
  const [count] = section.wholeNumbers("num_cat", 1);
  if (count === 0) return [];
  const boundaries = section.wholeNumbers("cat_boundaries", count + 1);
  const words = section.wholeNumbers("cat_threshold", boundaries[count]);
  return boundaries.slice(1).map((end, set) => fromBits(words.slice(boundaries[set], end)));
}

/** LightGBM numbers leaves as a `Split` does, so the links only have to say which leaf each split divides. */
function readSplitLeaves(section: Section, count: number): number[] {
  const [lefts, rights] = ["left_child", "right_child"].map((name) => section.wholeNumbers(name, count, ~count, count));
  const leaves = lefts.map(() => 0);
  for (let split = count - 1; split >= 0; split--)
    leaves[split] = lefts[split] < 0 ? ~lefts[split] : leaves[lefts[split]];
  const links = linkSplits(leaves.map((leaf) => ({ leaf })));
  if (links.some(([left, right], split) => leaves[split] > split || left !== lefts[split] || right !== rights[split])) {
    throw section.error("left_child", "and right_child do not form a tree in LightGBM's order");
  }
  return leaves;
}

function readTree(section: Section, columnCount: number): Tree {
  if (section.text("is_linear") === "1") throw section.error("is_linear", "trees are not supported");
  const count = section.wholeNumbers("num_leaves", 1, 1, 2 ** 16)[0] - 1;
  const columns = section.wholeNumbers("split_feature", count, 0, columnCount);
  const gains = section.numbers("split_gain", count);
  const thresholds = section.numbers("threshold", count);
  const decisions = section.wholeNumbers("decision_type", count, 0, 12);
  const sets = readCategorySets(section);
  const splits = readSplitLeaves(section, count).map((leaf, at): Split => {
    const [threshold, decision] = [thresholds[at], decisions[at]];
    const common = { column: columns[at], leaf, gain: gains[at] };
    if (decision & DECISION.categorical) {
      if (!sets[threshold]) throw section.error("threshold", `${threshold} is not one of the tree's category sets`);
      return { ...common, threshold: 0, missingLeft: false, categories: sets[threshold] };
    }
    const missingLeft = decision < DECISION.zeroIsMissing ? threshold >= 0 : Boolean(decision & DECISION.missingLeft);
    return { ...common, threshold, missingLeft, ...(decision & DECISION.zeroIsMissing ? { zeroIsMissing: true } : {}) };
  });
  const values = Float64Array.from(section.numbers("leaf_value", count + 1, Number.isFinite));
  if (!section.text("leaf_count")) return { splits, values };
  return { splits, values, counts: Int32Array.from(section.wholeNumbers("leaf_count", count + 1)) };
}

/** Reads a regression or binary model. Its thresholds are not those of our bins, so use it with `predictMatrix`. */
export function fromLightGbm(text: string): Model {
  const lines = text.split("\n").map((line) => line.trim());
  const end = lines.indexOf("end of trees");
  if (lines[0] !== "tree") throw new Error('LightGBM model, line 1: a text model starts with "tree"');
  if (end < 0) throw new Error(`LightGBM model, line ${lines.length}: cut short before "end of trees"`);
  const sections = [new Section(1)];
  for (const [at, line] of lines.slice(0, end).entries()) {
    if (line.startsWith("Tree=")) sections.push(new Section(at + 1));
    sections[sections.length - 1].add(line, at + 1);
  }

  const [header, ...trees] = sections;
  if (header.text("version") !== "v4") throw header.error("version", "must be v4, as LightGBM 4 writes");
  const objective = header.text("objective") ?? "custom";
  if (objective !== OBJECTIVES.logistic && !SUMMING_OBJECTIVES.includes(objective)) {
    throw header.error("objective", `${objective} is not supported`);
  }
  if (header.text("average_output") !== undefined) throw header.error("average_output", "(a forest) is not supported");
  const columns = header.text("feature_names")?.split(" ");
  if (!columns) throw header.error("feature_names", "is missing");
  return {
    kind: "leafwise",
    loss: objective === OBJECTIVES.logistic ? "logistic" : "squared",
    columns,
    base: 0,
    trees: trees.map((section) => readTree(section, columns.length)),
    curves: { training: [], validation: [] },
  };
}
