// From the rows as they were read to the rows that a classifier trains on: empty cells filled, classes evened out.
import { InputError } from "retweet-dag";
import { columnOf, type Examples, type Matrix } from "retweet-dag/ml/matrix";
import { nearMiss, smote } from "retweet-dag/ml/resampling";
import { oneOf, whole } from "../settings.ts";
import { RESAMPLERS } from "./cells.ts";

export interface NamedExamples extends Examples {
  labelColumn: string;
}

export interface Resampling {
  resampler: string;
  neighbours: { SMOTE: number; NearMiss: number };
  seed: number;
}

export function medians(features: Matrix): number[] {
  return Array.from({ length: features.columns }, (_, column) => {
    // NaN sorts last.
    const sorted = columnOf(features, column).sort();
    const present = sorted.findLastIndex((value) => !Number.isNaN(value)) + 1;
    return present === 0 ? 0 : (sorted[(present - 1) >> 1] + sorted[present >> 1]) / 2;
  });
}

export function fillEmptyCells({ columns, values }: Matrix, fills: number[]): void {
  for (let at = 0; at < values.length; at++) if (Number.isNaN(values[at])) values[at] = fills[at % columns];
}

export function requireEachClass({ labels, labelColumn }: NamedExamples, needed: number, why: string): void {
  const positives = labels.reduce((sum, label) => sum + label, 0);
  const [count, side] =
    2 * positives <= labels.length ? [positives, "positive"] : [labels.length - positives, "negative"];
  if (count < needed) {
    throw new InputError(`column "${labelColumn}" has too few ${side} rows: ${why} needs ${needed}, and has ${count}`);
  }
}

export function resample(examples: NamedExamples, settings: Resampling): Examples {
  const resampler = oneOf("grid.resamplers", settings.resampler, RESAMPLERS);
  if (resampler === "passthrough") return { features: examples.features, labels: examples.labels };
  const neighbours = whole(`neighbours.${resampler}`, settings.neighbours[resampler], 1, 100);
  const why = `in a fold's training part, ${resampler} with \`neighbours.${resampler}\` = ${neighbours}`;
  requireEachClass(examples, resampler === "SMOTE" ? neighbours + 1 : neighbours, why);
  return resampler === "SMOTE"
    ? smote(examples, { neighbours, seed: settings.seed })
    : nearMiss(examples, { neighbours });
}
