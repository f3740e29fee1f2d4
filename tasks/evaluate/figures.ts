// The report's views of stage one: where the errors lie, which features count, and how training went.
import type { Figure } from "retweet-dag";
import type { Training } from "../models/predictions.ts";
import type { Rows } from "../models/stages.ts";
import { mean, scoredRows, toCount } from "./score.ts";

const MAX_DOTS = 1500;

function errorBy(
  title: string,
  name: string,
  errors: Float64Array,
  groups: Record<string, (at: number) => boolean>,
): Figure {
  const rows = Object.entries(groups).flatMap(([group, holds]) => {
    const own = errors.filter((_, at) => holds(at));
    return own.length > 0 ? [{ [name]: group, MSLE: mean(own), tweets: own.length }] : [];
  });
  return { kind: "bar", title, x: "MSLE", y: name, rows };
}

export function errorFigures(rows: Rows, holdout: Float32Array): Figure[] {
  const scored = scoredRows(rows);
  const errors = scored.errors(holdout);
  const predictions = scored.pick(holdout);
  const favourites = rows.read("favorites", "Float32Array");
  const user = rows.read("user", "Int32Array");
  const known = rows.authorsOf(rows.stage("tune").fit);
  const between = (low: number, high: number) => (at: number) =>
    favourites[scored.rows[at]] >= low && favourites[scored.rows[at]] <= high;
  const dots = Math.min(MAX_DOTS, errors.length);

  return [
    {
      kind: "dot",
      title: "Predicted against actual retweets",
      x: "actual + 1",
      y: "predicted + 1",
      logX: true,
      logY: true,
      rows: Array.from({ length: dots }, (_, dot) => Math.floor((dot * errors.length) / dots)).map((at) => ({
        "actual + 1": Math.round(Math.exp(scored.labels[at])),
        "predicted + 1": toCount(predictions[at]) + 1,
      })),
    },
    errorBy("Error by favourites", "favourites", errors, {
      "0": between(0, 0),
      "1–2": between(1, 2),
      "3–9": between(3, 9),
      "10–99": between(10, 99),
      "100–999": between(100, 999),
      "1,000 or more": between(1000, Number.POSITIVE_INFINITY),
    }),
    errorBy("Error by known or new user", "user", errors, {
      known: (at) => known[user[scored.rows[at]]] === 1,
      new: (at) => known[user[scored.rows[at]]] === 0,
    }),
  ];
}

export function importanceFigure(trainings: Training[]): Figure[] {
  const gains = new Map<string, number>();
  for (const [family, gain] of trainings.flatMap(({ importance = {} }) => Object.entries(importance))) {
    gains.set(family, (gains.get(family) ?? 0) + gain);
  }
  const total = [...gains.values()].reduce((sum, gain) => sum + gain, 0);
  if (total === 0) return [];
  const rows = [...gains]
    .sort(([, a], [, b]) => b - a)
    .map(([family, gain]) => ({ family, "% of gain": (100 * gain) / total }));
  return [{ kind: "bar", title: "Feature importance in the trees, by family", x: "% of gain", y: "family", rows }];
}

/** The first run of each model. */
export function learningCurves(trainings: Training[]): Figure[] {
  return trainings
    .filter(
      (training) => training.curve.length > 0 && trainings.find(({ model }) => model === training.model) === training,
    )
    .map(({ model, curve, importance }) => {
      const unit = importance ? "trees" : "epochs";
      const rows = curve.flatMap(({ step, training, validation = null }) => [
        { [unit]: step, rows: "training", "squared error": training },
        { [unit]: step, rows: "hold-out, earlier half", "squared error": validation },
      ]);
      return { kind: "line", title: `Learning curve: ${model}`, x: unit, y: "squared error", color: "rows", rows };
    });
}
