// Splits the rows into folds, and resamples and bins each fold's training part once for all the fits.
import type { Task } from "retweet-dag";
import { trainingSet } from "retweet-dag/ml/boosting/training-set";
import { stratifiedFolds } from "retweet-dag/ml/folds";
import { takeExamples } from "retweet-dag/ml/matrix";
import { foldFiles } from "./learning/fold-files.ts";
import {
  fillEmptyCells,
  medians,
  type NamedExamples,
  type Resampling,
  requireEachClass,
  resample,
} from "./learning/resamplers.ts";
import { whole } from "./settings.ts";
import { load, save } from "./store.ts";

const resampleFolds: Task<{ examples: string }, { folds: string }, Resampling & { folds: number }> = ({
  inputs,
  outputs,
  args,
  progress,
}) => {
  const examples = load<NamedExamples>(inputs.examples);
  const folds = whole("folds", args.folds, 2, 100);
  requireEachClass(examples, folds, `cross-validation with \`folds\` = ${folds}`);
  const hasEmptyCells = examples.features.values.includes(Number.NaN);

  for (const [fold, rows] of stratifiedFolds(examples.labels, folds).entries()) {
    progress(fold, folds);
    const training = { ...examples, ...takeExamples(examples, rows.training) };
    const validation = takeExamples(examples, rows.validation);
    if (hasEmptyCells) {
      const fills = medians(training.features);
      for (const { features } of [training, validation]) fillEmptyCells(features, fills);
    }
    const resampled = resample(training, args);
    const files = foldFiles(outputs.folds, fold);
    save(files.validation, validation);
    save(files.rows, resampled);
    save(files.forTrees, trainingSet(resampled));
  }
};

export default resampleFolds;
