// Fits and applies the classifier of a cell.
import {
  adaBoost,
  type BoostedModel,
  boostedScores,
  gradientBoosting,
  stagedScores,
  xgBoost,
} from "retweet-dag/ml/boosting";
import type { TrainingSet } from "retweet-dag/ml/boosting/training-set";
import { MAX_DEPTH } from "retweet-dag/ml/boosting/tree";
import { fitLogistic, type LinearModel, linearScores } from "retweet-dag/ml/logistic";
import type { Examples, Matrix } from "retweet-dag/ml/matrix";
import { aboveZero, oneOf, treeCount, whole } from "../settings.ts";
import { type Cell, CLASSIFIERS } from "./cells.ts";

const BOOSTER_DEPTH = 3;

export type Classifier = BoostedModel | LinearModel;

/** The two forms of the training rows. A classifier asks for only one. */
export interface Training {
  rows(): Examples;
  forTrees(): TrainingSet;
}

/** Counts span orders of magnitude, which a linear model cannot follow. */
function logScaled(features: Matrix): Matrix {
  return { ...features, values: features.values.map((value) => Math.sign(value) * Math.log1p(Math.abs(value))) };
}

export function fitClassifier(cell: Cell, training: Training, onTree?: (done: number) => void): Classifier {
  const classifier = oneOf("classifier", cell.classifier, CLASSIFIERS);
  if (classifier === "LogisticRegression") {
    const { features, labels } = training.rows();
    return fitLogistic({ features: logScaled(features), labels }, { l2: aboveZero("logistic.l2", cell.l2) });
  }
  const depth = whole("depth", cell.depth ?? BOOSTER_DEPTH, 1, MAX_DEPTH);
  const options = { trees: treeCount("trees", cell.trees), depth, onTree };
  if (classifier === "AdaBoostClassifier") return adaBoost(training.forTrees(), options);
  const boost = classifier === "XGBClassifier" ? xgBoost : gradientBoosting;
  return boost(training.forTrees(), { ...options, rate: aboveZero("rate", cell.rate) });
}

/** The log odds of the positive class. */
export function scoresOf(classifier: Classifier, features: Matrix): Float64Array {
  return "trees" in classifier ? boostedScores(classifier, features) : linearScores(classifier, logScaled(features));
}

export function scoresByStage(classifier: Classifier, features: Matrix): Iterable<Float64Array> {
  return "trees" in classifier ? stagedScores(classifier, features) : [scoresOf(classifier, features)];
}
