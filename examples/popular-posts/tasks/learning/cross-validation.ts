// Cross-validates a cell on the folds of its resampler.
import { readdirSync } from "node:fs";
import { confusion } from "retweet-dag/ml/classification";
import type { Examples } from "retweet-dag/ml/matrix";
import { load } from "../store.ts";
import type { Cell, Trial } from "./cells.ts";
import { type Classifier, fitClassifier, scoresByStage } from "./classifiers.ts";
import { foldFiles } from "./fold-files.ts";

/** Fits each fold in turn. `progress` gets the share that is done. */
export function* fitFolds(
  folder: string,
  cell: Cell,
  progress: (share: number) => void,
): Generator<{ classifier: Classifier; validation: Examples }> {
  const folds = readdirSync(folder).length;
  for (let fold = 0; fold < folds; fold++) {
    const files = foldFiles(folder, fold);
    const classifier = fitClassifier(
      cell,
      { rows: () => load(files.rows), forTrees: () => load(files.forTrees) },
      (trees) => progress((fold + trees / (cell.trees ?? 1)) / folds),
    );
    yield { classifier, validation: load(files.validation) };
  }
}

export function crossValidate(folder: string, cell: Cell, progress: (share: number) => void): Trial {
  const stages = Array.from(fitFolds(folder, cell, progress), ({ classifier, validation }) =>
    Array.from(scoresByStage(classifier, validation.features), (scores) => confusion(validation.labels, scores)),
  );
  return { cell, stages };
}
