import fc from "fast-check";
import { bestThreshold, classificationReport, confusion, metrics } from "retweet-dag/ml/classification";
import { expect, test } from "vitest";
import { check } from "./examples.ts";

const counts = { trueNegatives: 5, falsePositives: 1, falseNegatives: 2, truePositives: 2 };

test("the five metrics", () => {
  expect(confusion(Uint8Array.of(0, 0, 0, 0, 0, 0, 1, 1, 1, 1), [-1, -2, 0, -1, -1, 3, 0, -1, 2, 1])).toEqual(counts);
  expect(metrics(counts)).toEqual({
    precision: 2 / 3,
    recall: 1 / 2,
    specificity: 5 / 6,
    f1_score: 4 / 7,
    balanced_accuracy: expect.closeTo(2 / 3, 12),
  });
  expect(metrics({ ...counts, falsePositives: 0, truePositives: 0 })).toMatchObject({ precision: 0, f1_score: 0 });
});

test("the classification report", () => {
  const near = (line) => line.map((value) => (typeof value === "number" ? expect.closeTo(value, 12) : value));
  expect(classificationReport(counts).map(Object.values)).toEqual([
    near(["0", 5 / 7, 5 / 6, 10 / 13, 6]),
    near(["1", 2 / 3, 1 / 2, 4 / 7, 4]),
    near(["accuracy", null, null, 0.7, 10]),
    near(["macro avg", 29 / 42, 2 / 3, 61 / 91, 10]),
    near(["weighted avg", 73 / 105, 0.7, 314 / 455, 10]),
  ]);
});

test("no threshold between the scores beats the tuned one", () => {
  const scored = fc.array(fc.tuple(fc.integer({ min: 0, max: 1 }), fc.integer({ min: -6, max: 6 })), { minLength: 1 });
  check(
    fc.property(scored, fc.constantFrom("f1_score", "balanced_accuracy"), (rows, metric) => {
      const labels = Uint8Array.from(rows, ([label]) => label);
      const scores = Float64Array.from(rows, ([, score]) => score);
      const at = (threshold) => metrics(confusion(labels, scores, threshold))[metric];
      const rivals = [0, ...scores.filter((score) => score < Math.max(...scores))];
      expect(at(bestThreshold(labels, scores, metric))).toBe(Math.max(...rivals.map(at)));
    }),
  );
});
