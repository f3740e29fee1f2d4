// Cells of the study's grid, scored by us and by the Python peers on the same folds and the same resampled rows.
import { trainingSet } from "retweet-dag/ml/boosting/training-set";
import { confusion, metrics } from "retweet-dag/ml/classification";
import { stratifiedFolds } from "retweet-dag/ml/folds";
import { takeExamples } from "retweet-dag/ml/matrix";
import { mean } from "../../examples/popular-posts/tasks/figures.ts";
import { fitClassifier, scoresByStage } from "../../examples/popular-posts/tasks/learning/classifiers.ts";
import { resample } from "../../examples/popular-posts/tasks/learning/resamplers.ts";
import { FITS, GRID } from "./grid.ts";
import { askPeer, forPython, realTable, type TableName } from "./peer.ts";

/** Our cross-validated F1 less the peer's, by the cell's name. */
export function differences(name: TableName, resampler: string, fits = FITS): Map<string, number> {
  const table = realTable(name);
  const folds = stratifiedFolds(table.labels, 3).map(({ training, validation }) => {
    const given = { ...takeExamples(table, training), labelColumn: "label" };
    const rows = resample(given, { resampler, neighbours: { SMOTE: 5, NearMiss: 3 }, seed: 0 });
    return { rows, set: trainingSet(rows), validation: takeExamples(table, validation) };
  });
  const files = folds.map(({ rows, validation }) => ({ training: forPython(rows), validation: forPython(validation) }));
  const theirs = askPeer<number[]>(
    fits.flatMap((fit) => files.map((fold) => ({ action: "staged_f1", ...fold, fit, trees: GRID.trees }))),
  );

  const found = new Map<string, number>();
  for (const [index, fit] of fits.entries()) {
    const ours = folds.map(({ rows, set, validation: { features, labels } }) => {
      const cell = { ...fit, resampler, trees: Math.max(...GRID.trees) };
      const classifier = fitClassifier(cell, { rows: () => rows, forTrees: () => set });
      return Array.from(scoresByStage(classifier, features), (scores) => metrics(confusion(labels, scores)).f1_score);
    });
    for (const [stage, trees] of GRID.trees.entries()) {
      const byFold = ours.map((f1, fold) => f1[Math.min(trees, f1.length) - 1] - theirs[3 * index + fold][stage]);
      found.set([name, resampler, ...Object.values(fit), trees].join(" "), mean(byFold));
    }
  }
  return found;
}
