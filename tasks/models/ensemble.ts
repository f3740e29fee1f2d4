// 4.5 The ensemble: a weighted mean of the models, on the log scale.
import { InputError } from "retweet-dag";
import { blend, fitBlend } from "retweet-dag/ml/blend";
import type { Stage } from "./stages.ts";

export type Weights = Record<string, number>;

export interface EnsembleSettings {
  /** Whether to fit the weights on the hold-out, or take `weights`. */
  fit: boolean;
  shrinkage: number;
  weights: Weights;
}

/** `models` holds stage one's predictions. Only the hold-out's earlier half has a say. */
export function chooseWeights(models: Map<string, Float32Array>, tune: Stage, settings: EnsembleSettings): Weights {
  const names = [...models.keys()];
  if (names.length === 0) throw new InputError("no general model is on: set use.leafwise=true, or another under `use`");
  const weights = settings.fit
    ? fitBlend(
        [...models.values()].map((predictions) => predictions.subarray(0, tune.choose.length)),
        Float32Array.from(tune.choose, (row) => tune.labels[row]),
        settings.shrinkage,
      )
    : names.map((name) => settings.weights[name] ?? 0);
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  if (!(total > 0) || weights.some((weight) => weight < 0)) {
    throw new InputError(`ensemble.weights must be at least 0, and above 0 for one of ${names.join(", ")}`);
  }
  return Object.fromEntries(names.map((name, index) => [name, weights[index] / total]));
}

export function ensemble(models: Map<string, Float32Array>, weights: Weights): Float32Array {
  return blend(
    [...models.values()],
    [...models.keys()].map((name) => weights[name]),
  );
}
