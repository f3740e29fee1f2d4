// 4.4 K-fold down-sampling: a fold learns from all retweeted rows and four fifths of the rest.
import { InputError } from "retweet-dag";
import { Random } from "retweet-dag/ml/random";

export const FOLDS = 5;

/** `all` keeps every row. */
export type Fold = number | "all";

export function downsample(rows: Int32Array, labels: Float32Array, fold: Fold, seed: number): Int32Array {
  if (fold === "all") return rows;
  if (!Number.isInteger(fold) || fold < 0 || fold >= FOLDS) {
    throw new InputError(`a down-sampling fold is 0 to ${FOLDS - 1} or "all", not ${JSON.stringify(fold)}`);
  }
  const zeros = new Random(seed).shuffle(rows.filter((row) => labels[row] === 0));
  const dropped = new Uint8Array(labels.length);
  for (let at = fold; at < zeros.length; at += FOLDS) dropped[zeros[at]] = 1;
  return rows.filter((row) => !dropped[row]);
}
