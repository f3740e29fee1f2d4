// The popular-post learners beside scikit-learn 1.5, imbalanced-learn and XGBoost, on both real tables.
// A part of the grid runs here; bench/posts/quality.ts compares all of it.
import { classificationReport, confusion, METRICS, metrics } from "retweet-dag/ml/classification";
import { stratifiedFolds } from "retweet-dag/ml/folds";
import { fitLogistic, linearScores } from "retweet-dag/ml/logistic";
import { nearMissRows } from "retweet-dag/ml/resampling";
import { describe, expect, test } from "vitest";
import { differences } from "../../bench/posts/agreement.ts";
import { askPeer, forPython, realTable } from "../../bench/posts/peer.ts";

const ada = (depth) => ({ classifier: "AdaBoostClassifier", depth });
const gradient = (rate) => ({ classifier: "GradientBoostingClassifier", depth: 3, rate });
const xgb = (rate) => ({ classifier: "XGBClassifier", depth: 3, rate });

test.each([
  ["mammography", "passthrough", [ada(3), gradient(0.025), xgb(0.1)]],
  ["mammography", "SMOTE", [ada(1), xgb(0.05)]],
  ["facebook-comments", "passthrough", [ada(1), gradient(0.1), xgb(0.025)]],
  ["facebook-comments", "SMOTE", [xgb(0.1)]],
  ["facebook-comments", "NearMiss", [ada(2), gradient(0.05), xgb(0.05)]],
])("F1 on %s with %s", (table, resampler, fits) => {
  const gaps = [...differences(table, resampler, fits)].map(([cell, gap]) => ({ cell, gap: Math.abs(gap) }));
  expect(gaps.length).toBe(4 * fits.length);
  expect(gaps.filter(({ gap }) => !(gap <= 0.03))).toEqual([]);
  expect(gaps.reduce((sum, { gap }) => sum + gap, 0) / gaps.length).toBeLessThan(0.01);
});

describe.each(["mammography", "facebook-comments"])("on %s", (name) => {
  const table = realTable(name);
  const peer = () => askPeer([{ action: "parts", examples: forPython(table) }])[0];

  test("the folds are the same", () => {
    expect(stratifiedFolds(table.labels, 3).map(({ validation }) => [...validation])).toEqual(peer().validation);
  });

  test("NearMiss picks the same rows, ties aside", () => {
    const { nearMiss: theirs, distances } = peer();
    const ours = [...nearMissRows(table)];
    const farthest = Math.max(...theirs.filter((row) => !table.labels[row]).map((row) => distances[row]));
    const untied = (rows) => rows.filter((row) => table.labels[row] || Math.abs(distances[row] - farthest) > 1e-9);
    expect(ours.length).toBe(theirs.length);
    expect(untied(ours)).toEqual(untied(theirs));
  });

  test("logistic regression, the metrics and the report agree", () => {
    const { logOdds, metrics: theirs, report } = peer();
    const scores = linearScores(fitLogistic(table), table.features);
    expect(scores.reduce((worst, score, row) => Math.max(worst, Math.abs(score - logOdds[row])), 0)).toBeLessThan(1e-4);
    const counts = confusion(table.labels, logOdds);
    for (const metric of METRICS) expect(metrics(counts)[metric]).toBeCloseTo(theirs[metric], 9);
    for (const { class: line, precision, recall, f1_score, support } of classificationReport(counts)) {
      const near = (value) => expect.closeTo(value ?? Number.NaN, 9);
      const whole = { precision: near(precision), recall: near(recall), "f1-score": near(f1_score), support };
      expect(report[line]).toEqual(line === "accuracy" ? near(f1_score) : whole);
    }
  });
});
