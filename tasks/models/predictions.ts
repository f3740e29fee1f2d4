// What one trained model hands on: its predictions for its stage's rows, and how its training went.
import { blend } from "retweet-dag/ml/blend";
import { Bundle, BundleWriter } from "retweet-dag/table/bundle";

export const COMMON_USER = "common-user";

export interface Training {
  model: string;
  /** The trees or epochs that were kept; 0 if the model had no rows to learn from. */
  length: number;
  curve: { step: number; training: number; validation?: number }[];
  /** The gain of the splits on each feature family. */
  importance?: Record<string, number>;
}

/** `predictions` are on the log scale, and NaN for rows that the model does not serve. */
export function writePredictions(path: string, training: Training, predictions: Float32Array): void {
  new BundleWriter<Training>(path).add("predictions", predictions).finish(training);
}

export const readTraining = (path: string) => new Bundle<Training>(path).about;

/** Each model's mean over its folds and seeds. Other users get the common-user model's predictions from a general one. */
export function readModels(paths: string[]): Map<string, Float32Array> {
  const bundles = paths.map((path) => new Bundle<Training>(path));
  const models = new Map<string, Float32Array>();
  for (const name of new Set(bundles.map(({ about }) => about.model))) {
    const runs = bundles.filter(({ about }) => about.model === name);
    models.set(name, blend(runs.map((run) => run.read("predictions", "Float32Array"))));
  }

  const common = models.get(COMMON_USER);
  const general = models.get("symmetric") ?? [...models].find(([name]) => name !== COMMON_USER)?.[1];
  if (common && general) {
    models.set(
      COMMON_USER,
      common.map((value, at) => (Number.isNaN(value) ? general[at] : value)),
    );
  } else {
    models.delete(COMMON_USER);
  }
  return models;
}
