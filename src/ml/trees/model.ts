// What a trained tree model is, and its stored form.

export interface Split {
  /** An index into the model's `columns`. */
  column: number;
  /** Numbers up to this go left. */
  threshold: number;
  missingLeft: boolean;
  /** If given, exactly these categories go left. */
  categories?: number[];
  /** LightGBM's `zero_as_missing`; only imported models have it. */
  zeroIsMissing?: boolean;
  /**
   * Split `i` of a leaf-wise tree divides this leaf, and its right side becomes leaf `i + 1`. In a symmetric tree it
   * is `EVERY_LEAF`, and going right sets bit `i` of the leaf.
   */
  leaf: number;
  gain: number;
}

export const EVERY_LEAF = -1;

export interface Tree {
  splits: Split[];
  /** Per leaf. */
  values: Float64Array;
  /** Sampled rows per leaf of a leaf-wise tree; estimated where hessians differ. */
  counts?: Int32Array;
}

/** What a symmetric model knows of one category: sums over the training rows, for each code that occurred. */
export interface CategoryStatistics {
  name: string;
  codes: Int32Array;
  means: Float32Array;
  counts: Float32Array;
  /** The mean of a code that never occurred. */
  prior: number;
  meanBorders: Float32Array;
  countBorders: Float32Array;
}

export interface Model {
  kind: "leafwise" | "symmetric";
  loss: "squared" | "logistic";
  columns: string[];
  /** The score before the first tree. */
  base: number;
  trees: Tree[];
  /** The mean squared error or log loss after each tree that was grown, kept or not. */
  curves: { training: number[]; validation: number[] };
  statistics?: CategoryStatistics[];
}

/** Each split's left and right child: another split, or the complement of a leaf. */
export function linkSplits(splits: Pick<Split, "leaf">[]): [number, number][] {
  const links: [number, number][] = [];
  const parentOf: { pair: number[]; side: number }[] = [];
  splits.forEach(({ leaf }, split) => {
    const parent = parentOf[leaf];
    if (parent) parent.pair[parent.side] = split;
    const pair: [number, number] = [~leaf, ~(split + 1)];
    links.push(pair);
    parentOf[leaf] = { pair, side: 0 };
    parentOf[split + 1] = { pair, side: 1 };
  });
  return links;
}

/** Per column, the total gain of its splits or their number. */
export function importance(model: Model, by: "gain" | "splits" = "gain"): Record<string, number> {
  const totals = new Float64Array(model.columns.length);
  for (const { splits } of model.trees)
    for (const { column, gain } of splits) totals[column] += by === "gain" ? gain : 1;
  return Object.fromEntries(model.columns.map((name, column) => [name, totals[column]]));
}

const SIGNATURE = "retweet-dag trees 1\n";
const ARRAY_TYPES = { Float64Array, Float32Array, Int32Array };

/** The signature, a line of JSON, and then the bytes of the arrays that it names. */
export function saveModel(model: Model): Uint8Array {
  const arrays: Uint8Array[] = [];
  const json = JSON.stringify(model, (_, value) => {
    if (typeof value === "number" && !Number.isFinite(value)) return { number: String(value) };
    if (!ArrayBuffer.isView(value)) return value;
    arrays.push(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
    return { array: value.constructor.name, bytes: value.byteLength };
  });
  return Buffer.concat([Buffer.from(`${SIGNATURE}${json}\n`), ...arrays]);
}

export function loadModel(bytes: Uint8Array): Model {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (buffer.toString("utf8", 0, SIGNATURE.length) !== SIGNATURE) {
    throw new Error(`not a tree model of this version: it does not start with "${SIGNATURE.trim()}"`);
  }
  let next = buffer.indexOf("\n", SIGNATURE.length) + 1;
  const cutShort = new Error("the tree model is cut short");
  if (next === 0) throw cutShort;
  return JSON.parse(buffer.toString("utf8", SIGNATURE.length, next), (_, value) => {
    if (value?.number) return Number(value.number);
    if (!value?.array) return value;
    next += value.bytes;
    if (next > buffer.length) throw cutShort;
    const copy = new Uint8Array(buffer.subarray(next - value.bytes, next));
    return new ARRAY_TYPES[value.array as keyof typeof ARRAY_TYPES](copy.buffer);
  });
}
