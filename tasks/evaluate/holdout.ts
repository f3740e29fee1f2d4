// Ends stage one: chooses the ensemble's weights, and scores every model on the hold-out's later half.
import { writeFileSync } from "node:fs";
import type { Figure, Task } from "retweet-dag";
import { chooseWeights, type EnsembleSettings, ensemble, type Weights } from "../models/ensemble.ts";
import { readModels, readTraining } from "../models/predictions.ts";
import { Rows } from "../models/stages.ts";
import { errorFigures, importanceFigure, learningCurves } from "./figures.ts";
import { mean, noteOn, scoredRows } from "./score.ts";

export interface Holdout {
  msle: number;
  models: Record<string, number>;
  weights: Weights;
}

type Inputs = { rows: string; about: string; models: string[] };

const holdout: Task<Inputs, { scores: string; figures: string }, EnsembleSettings> = ({ inputs, outputs, args }) => {
  const rows = new Rows(inputs.rows);
  const models = readModels(inputs.models);
  const weights = chooseWeights(models, rows.stage("tune"), args);
  const predictions = ensemble(models, weights);
  const scored = scoredRows(rows);
  const scores: Holdout = {
    msle: mean(scored.errors(predictions)),
    models: Object.fromEntries([...models].map(([name, own]) => [name, mean(scored.errors(own))])),
    weights,
  };
  writeFileSync(outputs.scores, `${JSON.stringify(scores, null, 2)}\n`);

  const trainings = inputs.models.map(readTraining);
  const members = [...models.keys()].map((model) => ({ model, MSLE: scores.models[model], weight: weights[model] }));
  const figures: Figure[] = [
    {
      kind: "table",
      title: "Models on the hold-out",
      rows: [...members, { model: "ensemble", MSLE: scores.msle, weight: 1 }],
    },
    ...errorFigures(rows, predictions),
    ...importanceFigure(trainings),
    ...learningCurves(trainings),
  ];
  const note = noteOn(inputs.about);
  writeFileSync(outputs.figures, JSON.stringify(figures.map((figure) => ({ ...figure, note }))));
};

export default holdout;
