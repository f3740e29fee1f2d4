// What the tree kernels share: how threads divide work, and the pieces in which a node's rows are listed.
// Some hot loops are `do` loops because V8 recomputes the constants of a `for` loop in every round.

/** Passes over all rows go span by span. Sums are kept per span, so they do not depend on the thread count. */
export const SPAN: usize = 4096;

/** Each thread takes the same stretch of spans in every pass, and so finds it in its own cache. */
export function firstRowOf(thread: usize, threads: usize, rows: usize): usize {
  return min(((((rows + SPAN - 1) / SPAN) * thread) / threads) * SPAN, rows);
}

/** Some of a node's rows. A gradient and its hessian are the high and low halves of one i64, so one add sums both. */
@unmanaged
export class Piece {
  /** Written by `place`, as is `groups`. */
  sum: i64;
  /** The address of its row numbers before `place`, and their index in the order of all nodes' rows after it. */
  source: usize;
  destination: usize;
  rows: usize;
  /** Its index in the batch that histograms are built from, or -1. */
  batchIndex: i32;
  groups: usize;
  /** The thread that listed it, and so has it in its cache. */
  owner: usize;
}

export function pieceAt(pieces: usize, index: usize): Piece {
  return changetype<Piece>(pieces + index * offsetof<Piece>());
}
