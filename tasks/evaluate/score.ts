// The competition's score, and the hold-out rows that it is estimated on.
import { readFileSync } from "node:fs";
import type { Rows } from "../models/stages.ts";

/** The whole number of retweets that lies nearest to a prediction on the log scale. */
export function toCount(prediction: number): number {
  const below = Math.floor(Math.expm1(Math.max(0, prediction)));
  return 2 * prediction > Math.log1p(below) + Math.log1p(below + 1) ? below + 1 : below;
}

/** Both arguments are on the log scale. MSLE is the mean of these. */
export function squaredErrors(predictions: Float32Array, labels: Float32Array): Float64Array {
  return Float64Array.from(predictions, (prediction, at) => (Math.log1p(toCount(prediction)) - labels[at]) ** 2);
}

export const mean = (values: Float64Array) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The hold-out's later half, which has had no say in any model or weight. */
export function scoredRows(rows: Rows) {
  const { choose, predict } = rows.stage("tune");
  const known = rows.read("labels", "Float32Array");
  const scored = predict.subarray(choose.length);
  const labels = Float32Array.from(scored, (row) => known[row]);
  const pick = (holdout: Float32Array) => holdout.subarray(choose.length);
  return { rows: scored, labels, pick, errors: (holdout: Float32Array) => squaredErrors(pick(holdout), labels) };
}

/** What goes beside every score and figure of generated data. */
export function noteOn(aboutFile: string): string | undefined {
  return JSON.parse(readFileSync(aboutFile, "utf8")).generated ? "generated sample, not real tweets" : undefined;
}
