// Small tables for the learners' tests.
import fc from "fast-check";

export const matrix = (rows) => ({
  rows: rows.length,
  columns: rows[0].length,
  values: Float64Array.from(rows.flat()),
});
export const examples = (rows, labels) => ({ features: matrix(rows), labels: Uint8Array.from(labels) });
export const rowsOf = ({ rows, columns, values }) =>
  Array.from({ length: rows }, (_, row) => [...values.subarray(row * columns, (row + 1) * columns)]);

/** Small whole numbers, so that ties and equal rows are common. */
export const points = (minLength) =>
  fc.array(fc.array(fc.integer({ min: -4, max: 9 }), { minLength: 3, maxLength: 3 }), {
    minLength,
    maxLength: 150,
    size: "max",
  });

export const check = (property) => fc.assert(property, { seed: 1, numRuns: 40 });
export const sum = (values) => values.reduce((total, value) => total + value, 0);
