import fc from "fast-check";
import { blend, fitBlend } from "retweet-dag/ml/blend";
import { expect, test } from "vitest";

const labels = [0, 0, 0];

test("independent errors are weighed by the inverse of their squares", () => {
  const weights = fitBlend(
    [
      [1, 0, 0],
      [0, 2, 0],
    ],
    labels,
  );
  expect(weights[0]).toBeCloseTo(0.8, 9);
  expect(weights[1]).toBeCloseTo(0.2, 9);
});

test("a model that could help only with a negative weight gets none", () => {
  expect(
    fitBlend(
      [
        [1, 1, 1],
        [2, 2, 2],
      ],
      labels,
    ),
  ).toEqual([1, 0]);
});

test("shrinkage pulls the weights towards equal", () => {
  // The least mean squared error is 1/3, so 9 rows add 3 to both sums of squares: 4 against 7.
  expect(
    fitBlend(
      [
        [1, 0, 0],
        [0, 2, 0],
      ],
      labels,
      9,
    )[0],
  ).toBeCloseTo(7 / 11, 9);
});

test("the fitted blend is a weighted mean, and no worse than any of its models", () => {
  const model = fc
    .array(fc.integer({ min: -5, max: 5 }), { minLength: 3, maxLength: 3 })
    .map((values) => Float32Array.from(values));
  const error = (values) => values.reduce((sum, value) => sum + value ** 2, 0);
  fc.assert(
    fc.property(fc.array(model, { minLength: 1, maxLength: 5 }), (models) => {
      const weights = fitBlend(models, labels);
      expect(Math.min(...weights)).toBeGreaterThanOrEqual(0);
      expect(weights.reduce((sum, weight) => sum + weight)).toBeCloseTo(1, 9);
      expect(error(blend(models, weights))).toBeLessThan(Math.min(...models.map(error)) + 1e-3);
    }),
    { seed: 1 },
  );
});
