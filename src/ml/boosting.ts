// Three boosted classifiers for two classes: AdaBoost, Friedman's gradient boosting, and XGBoost's variant of it.
import { ExactGrower } from "./boosting/exact-grower.ts";
import { HistogramGrower } from "./boosting/histogram-grower.ts";
import type { TrainingSet } from "./boosting/training-set.ts";
import { type BoostedModel, type Limits, MAX_DEPTH, type TreeGrower } from "./boosting/tree.ts";

export interface BoostingOptions {
  trees: number;
  depth: number;
  onTree?(done: number): void;
}

/** What tells one kind of boosting from another. Sums and values are indexed by the grower's leaves. */
interface Rule {
  base: number;
  limits: Omit<Limits, "depth">;
  /** Sets the rows' gradients and hessians, given the values of the tree before. */
  advance(values: Float64Array): void;
  leafValues(leaves: number): Float64Array;
  finished?: boolean;
}

/** In values. Gradient boosting splits no larger table exactly. */
const SMALL_TABLE = 100_000;
const NO_LIMITS = { l2: 0, minLeafWeight: 0, minGain: 0 };

function boost(grower: TreeGrower, rule: Rule, { trees, depth, onTree }: BoostingOptions): BoostedModel {
  if (!Number.isInteger(depth) || depth < 1 || depth > MAX_DEPTH) {
    throw new RangeError(`depth must be a whole number from 1 to ${MAX_DEPTH}, not ${depth}`);
  }
  const model: BoostedModel = { base: rule.base, trees: [] };
  let values: Float64Array = Float64Array.of(rule.base);
  while (model.trees.length < trees && !rule.finished) {
    rule.advance(values);
    const { tree, nodeOfLeaf } = grower.grow({ ...rule.limits, depth });
    values = rule.leafValues(nodeOfLeaf.length);
    for (const [leaf, node] of nodeOfLeaf.entries()) tree.value[node] = values[leaf];
    model.trees.push(tree);
    onTree?.(model.trees.length);
  }
  return model;
}

/** With hessian w and gradient ±w, the growers' gain is the fall in weighted Gini impurity. */
class RealAdaBoost implements Rule {
  readonly base = 0;
  readonly limits = NO_LIMITS;
  finished = false;
  readonly #grower: TreeGrower;
  readonly #labels: Uint8Array;
  readonly #weights: Float64Array;
  /** leaves × classes */
  #classWeights: Float64Array;

  constructor(grower: TreeGrower, labels: Uint8Array) {
    this.#grower = grower;
    this.#labels = labels;
    this.#weights = new Float64Array(labels.length).fill(1);
    this.#classWeights = Float64Array.of(labels.length, 0);
  }

  advance(values: Float64Array): void {
    const { gradients, hessians, leaves } = this.#grower;
    const [labels, weights] = [this.#labels, this.#weights];
    const growth = this.#classWeights.map((_, at) => Math.exp(values[at >> 1] * (at & 1 ? -0.5 : 0.5)));
    const total = growth.reduce((sum, factor, at) => sum + factor * this.#classWeights[at], 0);
    const factors = growth.map((factor) => factor / total);
    for (let row = 0; row < labels.length; row++) {
      const weight = Math.max(weights[row] * factors[2 * leaves[row] + labels[row]], Number.EPSILON);
      weights[row] = weight;
      hessians[row] = weight;
      gradients[row] = weight * (1 - 2 * labels[row]);
    }
  }

  leafValues(count: number): Float64Array {
    const { leaves } = this.#grower;
    const [labels, weights] = [this.#labels, this.#weights];
    const sums = new Float64Array(2 * count);
    for (let row = 0; row < labels.length; row++) sums[2 * leaves[row] + labels[row]] += weights[row];
    this.#classWeights = sums;
    // A tree without a mistake would only be grown again.
    this.finished = sums.every((sum, at) => sum === 0 || sums[at ^ 1] === 0);
    const logShare = (at: number) => Math.log(Math.max(sums[at] / (sums[at] + sums[at ^ 1]) || 0, Number.EPSILON));
    return new Float64Array(count).map((_, leaf) => logShare(2 * leaf + 1) - logShare(2 * leaf));
  }
}

/** Each leaf takes one Newton step on the log loss. Splits weigh rows by its curvature, or else equally. */
class LogLoss implements Rule {
  readonly base: number;
  readonly limits: Rule["limits"];
  readonly #grower: TreeGrower;
  readonly #labels: Uint8Array;
  readonly #rate: number;
  readonly #curvatures: TreeGrower["hessians"];
  /** exp(-score), which a tree changes by one factor a leaf, so that no row needs an exponential. */
  readonly #oddsAgainst: Float64Array;

  constructor(grower: TreeGrower, labels: Uint8Array, rate: number, limits: Rule["limits"], byCurvature: boolean) {
    const positives = labels.reduce((sum, label) => sum + label, 0);
    this.base = Math.log(positives / (labels.length - positives));
    this.limits = limits;
    this.#grower = grower;
    this.#labels = labels;
    this.#rate = rate;
    grower.hessians.fill(1);
    this.#curvatures = byCurvature ? grower.hessians : grower.hessians.slice();
    this.#oddsAgainst = new Float64Array(labels.length).fill(1);
  }

  advance(values: Float64Array): void {
    const { gradients, leaves } = this.#grower;
    const [labels, curvatures, oddsAgainst] = [this.#labels, this.#curvatures, this.#oddsAgainst];
    // Finite and above zero, so that no product is NaN.
    const factors = values.map((value) => Math.exp(-Math.max(-300, Math.min(value, 300))));
    for (let row = 0; row < labels.length; row++) {
      const odds = oddsAgainst[row] * factors[leaves[row]];
      const probability = 1 / (1 + odds);
      oddsAgainst[row] = odds;
      gradients[row] = probability - labels[row];
      curvatures[row] = probability * (1 - probability);
    }
  }

  leafValues(count: number): Float64Array {
    const { gradients, leaves } = this.#grower;
    const curvatures = this.#curvatures;
    const sums = new Float64Array(2 * count);
    for (let row = 0; row < leaves.length; row++) {
      sums[2 * leaves[row]] += gradients[row];
      sums[2 * leaves[row] + 1] += curvatures[row];
    }
    return new Float64Array(count).map((_, leaf) => {
      const curvature = sums[2 * leaf + 1] + this.limits.l2;
      return curvature > 0 ? (-this.#rate * sums[2 * leaf]) / curvature : 0;
    });
  }
}

/** SAMME.R, as in scikit-learn's AdaBoostClassifier before 1.6. Stops early at a tree that makes no mistake. */
export function adaBoost(set: TrainingSet, options: BoostingOptions): BoostedModel {
  // A leaf of one class outvotes all other trees, so this classifier suffers most from bins.
  const grower = set.sorted ? new ExactGrower(set.sorted) : new HistogramGrower(set.balanced);
  return boost(grower, new RealAdaBoost(grower, set.labels), options);
}

/** As scikit-learn's GradientBoostingClassifier. */
export function gradientBoosting(set: TrainingSet, options: BoostingOptions & { rate: number }): BoostedModel {
  const isSmall = set.labels.length * set.balanced.columns.length <= SMALL_TABLE;
  const grower = set.sorted && isSmall ? new ExactGrower(set.sorted) : new HistogramGrower(set.balanced);
  return boost(grower, new LogLoss(grower, set.labels, options.rate, NO_LIMITS, false), options);
}

/** As XGBClassifier with its defaults. */
export function xgBoost(set: TrainingSet, options: BoostingOptions & { rate: number }): BoostedModel {
  const grower = new HistogramGrower(set.quantiles);
  const limits = { l2: 1, minLeafWeight: 1, minGain: 1e-6 };
  return boost(grower, new LogLoss(grower, set.labels, options.rate, limits, true), options);
}

export { boostedScores, stagedScores } from "./boosting/scores.ts";
export type { BoostedModel };
