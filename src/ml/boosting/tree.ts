// The small trees of the classifiers, which read raw values, and what grows them.
import type { Matrix } from "../matrix.ts";

export const MAX_DEPTH = 12;

/** Node 0 is the root. Values up to a node's threshold go to its first child, the rest to the node after that. */
export interface DecisionTree {
  /** 0 for a leaf. */
  firstChild: number[];
  column: number[];
  threshold: number[];
  value: number[];
}

export interface Limits {
  depth: number;
  l2: number;
  minLeafWeight: number;
  minGain: number;
}

export interface Grown {
  /** Its values are still 0. */
  tree: DecisionTree;
  /** The node that each number in `leaves` stands for. */
  nodeOfLeaf: number[];
}

/** Each split maximises GL²/(HL + l2) + GR²/(HR + l2), where G and H sum the rows' gradients and hessians. */
export interface TreeGrower {
  readonly gradients: Float32Array | Float64Array;
  readonly hessians: Float32Array | Float64Array;
  /** Each row's leaf in the last tree. */
  readonly leaves: Uint16Array;
  grow(limits: Limits): Grown;
}

export function singleLeaf(): DecisionTree {
  return { firstChild: [0], column: [0], threshold: [0], value: [0] };
}

/** Turns a leaf into a split, and returns its first child. */
export function splitNode(tree: DecisionTree, node: number, column: number, threshold: number): number {
  tree.firstChild[node] = tree.value.length;
  tree.column[node] = column;
  tree.threshold[node] = threshold;
  for (const list of Object.values(tree)) list.push(0, 0);
  return tree.firstChild[node];
}

/** Values are compared at single precision, as they were in training. */
export function addTree(tree: DecisionTree, { rows, columns, values }: Matrix, scores: Float64Array): void {
  const firstChild = Int32Array.from(tree.firstChild);
  const column = Int32Array.from(tree.column);
  const threshold = Float64Array.from(tree.threshold);
  const value = Float64Array.from(tree.value);
  for (let row = 0, start = 0; row < rows; row++, start += columns) {
    let node = 0;
    while (firstChild[node] > 0) {
      node = firstChild[node] + Number(Math.fround(values[start + column[node]]) > threshold[node]);
    }
    scores[row] += value[node];
  }
}
