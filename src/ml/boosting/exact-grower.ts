// Grows a tree by trying every threshold, in double precision. Only small tables can afford that, and only they need it:
// with few rows of a class, bins and rounded weights change which trees are grown.
import { type Grown, type Limits, singleLeaf, splitNode, type TreeGrower } from "./tree.ts";

/** A gain below this share of the node's weight is rounding error. */
const NOISE = 1e-14;

/** Offsets in a node's record: its totals, the sums of the rows passed so far, and its best split. */
const [GRADIENT, HESSIAN, LEFT_GRADIENT, LEFT_HESSIAN, LAST_VALUE, SCORE, COLUMN, THRESHOLD] = [0, 1, 2, 3, 4, 5, 6, 7];
const RECORD = 8;

export class ExactGrower implements TreeGrower {
  readonly gradients: Float64Array;
  readonly hessians: Float64Array;
  readonly leaves: Uint16Array;
  readonly #columns: { values: Float32Array; sorted: Float32Array; order: Int32Array }[];

  constructor(columns: Float32Array[], rows: number) {
    this.gradients = new Float64Array(rows);
    this.hessians = new Float64Array(rows);
    this.leaves = new Uint16Array(rows);
    this.#columns = columns.map((values) => ({
      values,
      sorted: values.toSorted(),
      order: new Int32Array(rows).map((_, row) => row).sort((a, b) => values[a] - values[b] || a - b),
    }));
  }

  grow(limits: Limits): Grown {
    const tree = singleLeaf();
    const { leaves } = this;
    leaves.fill(0);
    for (let depth = 0, firstOpen = 0; depth < limits.depth && firstOpen < tree.value.length; depth++) {
      const nodes = tree.value.length;
      const records = this.#totals(nodes, limits);
      for (let column = 0; column < this.#columns.length; column++) this.#scan(column, records, firstOpen, limits);
      for (let node = firstOpen; node < nodes; node++) {
        const column = records[node * RECORD + COLUMN];
        if (column >= 0) splitNode(tree, node, column | 0, records[node * RECORD + THRESHOLD]);
      }
      for (let row = 0; row < leaves.length; row++) {
        const node = leaves[row];
        if (tree.firstChild[node] === 0) continue;
        const value = this.#columns[tree.column[node]].values[row];
        leaves[row] = tree.firstChild[node] + Number(value > tree.threshold[node]);
      }
      firstOpen = nodes;
    }
    return { tree, nodeOfLeaf: [...tree.value.keys()] };
  }

  /** A record for each node, with the score that a split must beat. */
  #totals(nodes: number, { l2, minGain }: Limits): Float64Array {
    const { gradients, hessians, leaves } = this;
    const records = new Float64Array(nodes * RECORD);
    for (let row = 0; row < leaves.length; row++) {
      records[leaves[row] * RECORD + GRADIENT] += gradients[row];
      records[leaves[row] * RECORD + HESSIAN] += hessians[row];
    }
    for (let at = 0; at < records.length; at += RECORD) {
      const hessian = records[at + HESSIAN];
      records[at + SCORE] = records[at + GRADIENT] ** 2 / (hessian + l2) + Math.max(minGain, NOISE * hessian);
      records[at + COLUMN] = -1;
    }
    return records;
  }

  /** One pass in the column's order serves all nodes of the level. A threshold lies midway between two of a node's values. */
  #scan(column: number, records: Float64Array, firstOpen: number, { l2, minLeafWeight }: Limits): void {
    const { gradients, hessians, leaves } = this;
    const { sorted, order } = this.#columns[column];
    for (let at = 0; at < records.length; at += RECORD) {
      records[at + LEFT_GRADIENT] = 0;
      records[at + LEFT_HESSIAN] = 0;
      records[at + LAST_VALUE] = Infinity;
    }
    const lightest = Math.max(minLeafWeight, Number.MIN_VALUE);
    for (let place = 0; place < order.length; place++) {
      const row = order[place];
      if (leaves[row] < firstOpen) continue;
      const at = leaves[row] * RECORD;
      const leftGradient = records[at + LEFT_GRADIENT];
      const leftHessian = records[at + LEFT_HESSIAN];
      if (sorted[place] > records[at + LAST_VALUE]) {
        const rightGradient = records[at + GRADIENT] - leftGradient;
        const rightHessian = records[at + HESSIAN] - leftHessian;
        const score =
          (leftGradient * leftGradient) / (leftHessian + l2) + (rightGradient * rightGradient) / (rightHessian + l2);
        if (score > records[at + SCORE] && leftHessian >= lightest && rightHessian >= lightest) {
          records[at + SCORE] = score;
          records[at + COLUMN] = column;
          records[at + THRESHOLD] = (records[at + LAST_VALUE] + sorted[place]) / 2;
        }
      }
      records[at + LEFT_GRADIENT] = leftGradient + gradients[row];
      records[at + LEFT_HESSIAN] = leftHessian + hessians[row];
      records[at + LAST_VALUE] = sorted[place];
    }
  }
}
