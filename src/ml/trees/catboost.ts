// Writes a symmetric model in CatBoost's JSON format.
import type { Model, Split } from "./model.ts";

const LARGEST_FLOAT = 3.4028234663852886e38;

/** CatBoost parts missing values from all numbers with the lowest float. */
const borderOf = ({ threshold }: Split) => Math.max(threshold, -LARGEST_FLOAT);

/** CatBoost reads the columns in the order of `model.columns`. */
export function toCatBoost({ kind, loss, columns, base, trees, statistics }: Model): string {
  if (kind !== "symmetric") throw new Error("CatBoost's format holds symmetric trees only; use toLightGbm");
  if (statistics) {
    const names = statistics.map(({ name }) => name).join(", ");
    throw new Error(`only a model on numbers can be exported, and this one has the categories ${names}`);
  }
  const used = columns.map(() => new Set<number>());
  for (const { splits } of trees) for (const split of splits) used[split.column].add(borderOf(split));
  const borders = used.map((own) => [...own].sort((a, b) => a - b));
  const bordersBefore = [0];
  for (const [column, own] of borders.entries()) bordersBefore.push(bordersBefore[column] + own.length);
  // CatBoost has no tree without a split, so those join the constant.
  const bias = trees.reduce((sum, { splits, values }) => (splits.length > 0 ? sum : sum + values[0]), base);

  return JSON.stringify({
    model_info: { params: { loss_function: { type: loss === "logistic" ? "Logloss" : "RMSE" }, flat_params: {} } },
    features_info: {
      float_features: columns.map((name, column) => ({
        feature_id: name,
        feature_index: column,
        flat_feature_index: column,
        borders: borders[column],
        has_nans: true,
        nan_value_treatment: "AsFalse",
      })),
    },
    oblivious_trees: trees
      .filter(({ splits }) => splits.length > 0)
      .map(({ splits, values }) => ({
        leaf_values: [...values],
        splits: splits.map((split) => ({
          split_type: "FloatFeature",
          float_feature_index: split.column,
          border: borderOf(split),
          split_index: bordersBefore[split.column] + borders[split.column].indexOf(borderOf(split)),
        })),
      })),
    scale_and_bias: [1, [bias]],
  });
}
