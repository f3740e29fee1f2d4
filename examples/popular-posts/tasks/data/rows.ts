// Both readers leave the view `examples` (record, key, label, feature_0, feature_1…). This brings it into arrays.
import { type Matrix, zeros } from "retweet-dag/ml/matrix";
import type { Database } from "retweet-dag/table/database";
import { sql } from "retweet-dag/table/sql";
import { readArrays } from "retweet-dag/table/to-arrays";

const BATCH = 8;

export const featureColumn = (index: number) => `feature_${index}`;

/** An empty cell or an unknown label is NaN. */
export async function readExamples(
  database: Database,
  columns: number,
): Promise<{ features: Matrix; labels: Float64Array }> {
  const inOrder = sql`FROM examples ORDER BY record`;
  const { label: labels } = await readArrays(database, inOrder, { label: Float64Array });
  const features = zeros(labels.length, columns);
  // A few columns at a time, so that the table is never held twice.
  for (let first = 0; first < columns; first += BATCH) {
    const names = Array.from({ length: Math.min(BATCH, columns - first) }, (_, at) => featureColumn(first + at));
    const arrays = await readArrays(database, inOrder, Object.fromEntries(names.map((name) => [name, Float64Array])));
    for (const [at, values] of Object.values(arrays).entries()) {
      for (let row = 0; row < values.length; row++) features.values[row * columns + first + at] = values[row];
    }
  }
  return { features, labels };
}
