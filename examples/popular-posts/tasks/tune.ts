// Chooses the best cell's decision threshold from its out-of-fold scores.
import { basename } from "node:path";
import type { Task } from "retweet-dag";
import { bestThreshold, confusion, metrics } from "retweet-dag/ml/classification";
import { type About, noteOn } from "./data/about.ts";
import { mean, writeMetrics } from "./figures.ts";
import type { Cell } from "./learning/cells.ts";
import { scoresOf } from "./learning/classifiers.ts";
import { fitFolds } from "./learning/cross-validation.ts";
import { refuse } from "./settings.ts";
import { load, save } from "./store.ts";

type Inputs = { about: string; best: string; folds: string[] };

const tune: Task<Inputs, { threshold: string; metrics: string }, { metric: string }> = ({
  inputs,
  outputs,
  args: { metric },
  progress,
}) => {
  if (metric !== "f1_score" && metric !== "balanced_accuracy") {
    // An extreme threshold makes any of the others perfect, and the model useless.
    refuse("metric", "f1_score or balanced_accuracy for `use.threshold`", metric);
  }
  const cell = load<Cell>(inputs.best);
  const [folder] = inputs.folds.filter((path) => basename(path) === cell.resampler);
  const folds = Array.from(
    fitFolds(folder, cell, (share) => progress(Math.round(100 * share), 100)),
    ({ classifier, validation }) => ({ labels: validation.labels, scores: scoresOf(classifier, validation.features) }),
  );
  const tunedOn = (parts: typeof folds) => {
    const labels = new Uint8Array(parts.flatMap((part) => [...part.labels]));
    return bestThreshold(labels, new Float64Array(parts.flatMap((part) => [...part.scores])), metric);
  };
  save(outputs.threshold, tunedOn(folds));

  // The estimate scores each fold at a threshold tuned on the others.
  const tuned = folds.map((fold) => {
    const threshold = tunedOn(folds.filter((other) => other !== fold));
    return metrics(confusion(fold.labels, fold.scores, threshold))[metric];
  });
  writeMetrics(outputs.metrics, { note: noteOn(load<About>(inputs.about)), tuned: { [metric]: mean(tuned) } });
};

export default tune;
