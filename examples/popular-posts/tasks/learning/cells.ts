// The cells of the search, and their results.
import type { Confusion } from "retweet-dag/ml/classification";

export const RESAMPLERS = ["passthrough", "SMOTE", "NearMiss"] as const;
export const TREE_CLASSIFIERS = ["AdaBoostClassifier", "GradientBoostingClassifier", "XGBClassifier"] as const;
export const CLASSIFIERS = [...TREE_CLASSIFIERS, "LogisticRegression"] as const;

export interface Cell {
  resampler: string;
  classifier: string;
  trees?: number;
  depth?: number;
  rate?: number;
  l2?: number;
}

/** One cross-validated fit. */
export interface Trial {
  cell: Cell;
  /** For each fold, the validation counts after each tree. */
  stages: Confusion[][];
  /** It stands for a cell at each of the grid's tree counts. */
  onGrid?: boolean;
}
