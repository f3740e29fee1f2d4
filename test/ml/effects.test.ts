import {
  addToRows,
  categoryField,
  evidenceOf,
  jointEffects,
  separateEffects,
  tokenField,
} from "retweet-dag/ml/effects";
import { expect, test } from "vitest";

const observe = (residuals, scales = residuals.map(() => 1)) => ({
  residuals: Float32Array.from(residuals),
  scales: Float32Array.from(scales),
});

test("a token's effect is its mean residual, shrunk by the prior, over the observed rows only", () => {
  const field = categoryField(Int32Array.of(0, 0, 1, 2), 2);
  const observed = observe([1, 3, -6, 0], [1, 1, 1, 0]);
  const evidence = evidenceOf(field, observed);
  expect([...evidence]).toEqual([2, 1, 0]);
  expect([...separateEffects(field, evidence, observed)]).toEqual([4 / 4, -6 / 3, 0]);
});

test("a row's tokens add up over the root of their number", () => {
  const field = tokenField({ offsets: Int32Array.of(0, 4, 4), ids: Int32Array.of(0, 1, 1, 2) }, Int32Array.of(1, 0), 1);
  expect([...addToRows(field, Float32Array.of(1, 2, 5), new Float32Array(2))]).toEqual([0, 10 / 2]);
});

test("joint effects solve the ridge regression", () => {
  // Both fields mark the same two rows: (s + 1) a + s b = 8 and s a + (s + 3) b = 8, where s = 2 × 0.5.
  const fields = [1, 3].map((prior) => categoryField(Int32Array.of(0, 0), prior));
  const observed = observe([3, 5], [0.5, 0.5]);
  const evidence = fields.map((field) => evidenceOf(field, observed));
  const [[a], [b]] = jointEffects(fields, evidence, observed, 30);
  expect(a).toBeCloseTo(24 / 7, 5);
  expect(b).toBeCloseTo(8 / 7, 5);
});

test("tokens that always occur together do not overshoot", () => {
  const field = tokenField(
    { offsets: Int32Array.of(0, 9), ids: Int32Array.from(Array(9).keys()) },
    Int32Array.of(0),
    0.25,
  );
  const observed = observe([2]);
  const [effects] = jointEffects([field], [evidenceOf(field, observed)], observed, 4);
  expect(addToRows(field, effects, new Float32Array(1))[0]).toBeCloseTo(2 / 1.25, 5);
});
