import { categoryField, evidenceOf, jointEffects, rowEffect, separateEffects } from "retweet-dag/ml/effects";
import { expect, test } from "vitest";

const observe = (residuals, rows = residuals.keys(), scale = 1) => ({
  rows: Int32Array.from(rows),
  residuals: Float32Array.from(residuals),
  scales: new Float32Array(residuals.length).fill(scale),
});

test("a token's effect is its mean residual, shrunk by the prior, over the observed rows only", () => {
  const field = categoryField(Int32Array.of(0, 0, 1, 2), 2);
  const observed = observe([1, 3, -6, 100], [0, 1, 2]);
  const evidence = evidenceOf(field, observed);
  expect([...evidence]).toEqual([2, 1, 0]);
  expect([...separateEffects(field, evidence, observed)]).toEqual([4 / 4, -6 / 3, 0]);
});

test("a row's tokens add up over the root of their number", () => {
  const field = { offsets: Int32Array.of(0, 4, 4), ids: Int32Array.of(0, 1, 1, 2), size: 3, prior: 1 };
  expect(rowEffect(field, Float32Array.of(1, 2, 5), 0)).toBe(10 / 2);
  expect(rowEffect(field, Float32Array.of(1, 2, 5), 1)).toBe(0);
});

test("joint effects solve the ridge regression", () => {
  // Both fields mark the same two rows: (s + 1) a + s b = 8 and s a + (s + 3) b = 8, where s = 2 × 0.5.
  const fields = [1, 3].map((prior) => categoryField(Int32Array.of(0, 0), prior));
  const observed = observe([3, 5], [0, 1], 0.5);
  const evidence = fields.map((field) => evidenceOf(field, observed));
  const [[a], [b]] = jointEffects(fields, evidence, observed, 30);
  expect(a).toBeCloseTo(24 / 7, 5);
  expect(b).toBeCloseTo(8 / 7, 5);
});

test("tokens that always occur together do not overshoot", () => {
  const field = { offsets: Int32Array.of(0, 9), ids: Int32Array.from(Array(9).keys()), size: 9, prior: 0.25 };
  const observed = observe([2]);
  const [effects] = jointEffects([field], [evidenceOf(field, observed)], observed, 4);
  expect(rowEffect(field, effects, 0)).toBeCloseTo(2 / 1.25, 5);
});
