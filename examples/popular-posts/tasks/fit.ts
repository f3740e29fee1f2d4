// Cross-validates one setting of a classifier. A single fit of each fold serves all the grid's tree counts.
import type { Task } from "retweet-dag";
import type { Cell, Trial } from "./learning/cells.ts";
import { crossValidate } from "./learning/cross-validation.ts";
import { load, save } from "./store.ts";

const fit: Task<{ folds: string; longest?: string }, { trials: string }, Cell> = ({
  inputs,
  outputs,
  args,
  progress,
}) => {
  const trees = inputs.longest === undefined ? undefined : load<number>(inputs.longest);
  const trial = crossValidate(inputs.folds, { ...args, trees }, (share) => progress(Math.round(100 * share), 100));
  save<Trial[]>(outputs.trials, [{ ...trial, onGrid: trees !== undefined }]);
};

export default fit;
