// 4.1 and 4.3: leaf-wise trees, symmetric trees, and the common-user model, which has symmetric ones.
import { type LeafwiseOptions, trainLeafwise } from "retweet-dag/ml/leafwise";
import { type SymmetricOptions, trainSymmetric } from "retweet-dag/ml/symmetric";
import { importance } from "retweet-dag/ml/trees/model";
import { predict } from "retweet-dag/ml/trees/predict";
import { modelTask } from "./model.ts";
import type { Rows } from "./stages.ts";

const CURVE_POINTS = 100;

function categoriesOf(rows: Rows) {
  return {
    user: rows.read("user", "Int32Array"),
    first_hashtag: rows.firstTokens("hashtags"),
    first_mention: rows.firstTokens("mentions"),
    first_domain: rows.firstTokens("domains"),
  };
}

export default modelTask<(LeafwiseOptions | SymmetricOptions) & { trees: number }>((problem) => {
  const { table, labels, weights, baseline: initialScores, length, threads, checkpoint } = problem;
  const trees = length === undefined ? problem.settings.trees : Math.max(1, Math.round(length));
  const options = { ...problem.settings, trees, seed: problem.seed };
  const validationRows = length === undefined ? problem.choose : undefined;
  const categories = problem.model === "leafwise" ? undefined : categoriesOf(problem.rows);
  const data = { table, labels, weights, initialScores, rows: problem.fit, validationRows };
  const run = {
    threads,
    checkpoint: { saved: checkpoint.load(), save: checkpoint.save },
    onProgress: ({ trees: done, validationLoss }: { trees: number; validationLoss?: number }) =>
      problem.progress(done, trees, validationLoss ? `error ${validationLoss.toFixed(5)}` : "trees"),
  };
  const model = categories
    ? trainSymmetric({ ...data, categories }, { ...options, categoryOrder: "given" }, run)
    : trainLeafwise(data, options, run);

  const families = new Map(problem.columns.map(({ name, family }) => [name, family]));
  const gains: Record<string, number> = {};
  for (const [name, gain] of Object.entries(importance(model))) {
    const family = families.get(name) ?? "target statistics";
    gains[family] = (gains[family] ?? 0) + gain;
  }
  const { training, validation } = model.curves;
  const stride = Math.ceil(training.length / CURVE_POINTS);
  return {
    predictions: predict(model, { table, rows: problem.predict, initialScores, categories }, { threads }),
    length: model.trees.length,
    importance: gains,
    curve: training
      .map((loss, tree) => ({ step: tree + 1, training: loss, validation: validation[tree] }))
      .filter((_, tree) => tree % stride === 0),
  };
});
