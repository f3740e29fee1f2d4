// The study's comparisons and the confusion matrix, as figures for `dag report`.
import { writeFileSync } from "node:fs";
import type { Figure, FigureRow, Metrics } from "retweet-dag";
import { type Confusion, classificationReport, type Metric } from "retweet-dag/ml/classification";
import type { Cell } from "./learning/cells.ts";

export interface Result {
  cell: Cell;
  /** Means over the folds. */
  scores: Record<Metric, number>;
  counts: Confusion[];
}

const PLOTTED = { f1_score: "F1", precision: "Precision", recall: "Recall", balanced_accuracy: "Balanced accuracy" };

export const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** One row for each combination of the settings in `by`, with the mean and the range of its cells. */
function summarise(results: Result[], metric: keyof typeof PLOTTED, by: (keyof Cell)[]): FigureRow[] {
  const groups = new Map<string, number[]>();
  for (const { cell, scores } of results) {
    if (by.some((setting) => cell[setting] === undefined)) continue;
    const key = JSON.stringify(cell, by);
    groups.set(key, [...(groups.get(key) ?? []), scores[metric]]);
  }
  return Array.from(groups, ([key, values]) => ({
    ...JSON.parse(key),
    [PLOTTED[metric]]: mean(values),
    lowest: Math.min(...values),
    highest: Math.max(...values),
  }));
}

export function comparisons(results: Result[]): Figure[] {
  const byTrees = results.toSorted((a, b) => (a.cell.trees ?? 0) - (b.cell.trees ?? 0));
  return (Object.keys(PLOTTED) as (keyof typeof PLOTTED)[]).flatMap((metric): Figure[] => {
    const y = PLOTTED[metric];
    const bars = (x: keyof Cell): Figure => {
      const rows = summarise(results, metric, [x]);
      return { kind: "bar", title: `${y} by ${x}`, rows, x, y, low: "lowest", high: "highest" };
    };
    const both = summarise(results, metric, ["resampler", "classifier"]);
    const trees = summarise(byTrees, metric, ["trees", "classifier"]);
    return [
      bars("resampler"),
      bars("classifier"),
      { kind: "bar", title: `${y} by resampler and classifier`, rows: both, x: "resampler", y, color: "classifier" },
      { kind: "line", title: `${y} by tree count`, rows: trees, x: "trees", y, color: "classifier" },
    ];
  });
}

/** The confusion matrix and the classification report of all the parts together. */
export function outcomes(subject: string, parts: Confusion[]): Figure[] {
  const sum = (name: keyof Confusion) => parts.reduce((total, part) => total + part[name], 0);
  const counts: Confusion = {
    trueNegatives: sum("trueNegatives"),
    falsePositives: sum("falsePositives"),
    falseNegatives: sum("falseNegatives"),
    truePositives: sum("truePositives"),
  };
  const rows = [
    { actual: "negative", predicted: "negative", rows: counts.trueNegatives },
    { actual: "negative", predicted: "positive", rows: counts.falsePositives },
    { actual: "positive", predicted: "negative", rows: counts.falseNegatives },
    { actual: "positive", predicted: "positive", rows: counts.truePositives },
  ];
  return [
    { kind: "heatmap", title: `Confusion matrix ${subject}`, rows, x: "predicted", y: "actual", color: "rows" },
    { kind: "table", title: `Classification report ${subject}`, rows: classificationReport(counts) },
  ];
}

export function writeMetrics(path: string, metrics: Metrics): void {
  writeFileSync(path, `${JSON.stringify(metrics, null, 2)}\n`);
}

export function writeFigures(path: string, figures: Figure[], note?: string): void {
  const drawable = figures.filter(({ rows }) => rows.length > 0);
  writeFileSync(path, JSON.stringify(drawable.map((figure) => ({ ...figure, note }))));
}
