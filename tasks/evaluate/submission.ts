// Blends stage two's predictions, rounds them, and writes the competition's files and the scores.
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import type { Metrics, Task } from "retweet-dag";
import { withDatabase } from "retweet-dag/table/database";
import { parquet, sql } from "retweet-dag/table/sql";
import { readArrays } from "retweet-dag/table/to-arrays";
import { writeZip } from "retweet-dag/table/zip";
import { ensemble } from "../models/ensemble.ts";
import { readModels } from "../models/predictions.ts";
import { Rows } from "../models/stages.ts";
import type { Holdout } from "./holdout.ts";
import { mean, noteOn, squaredErrors, toCount } from "./score.ts";

type Inputs = { rows: string; about: string; answers: string; holdout: string; models: string[] };
type Outputs = { validation: string; test: string; zip: string; metrics: string };

const submission: Task<Inputs, Outputs> = async (context) => {
  const { inputs, outputs } = context;
  const { train, validation, all } = new Rows(inputs.rows).about;
  const { msle, models, weights }: Holdout = JSON.parse(readFileSync(inputs.holdout, "utf8"));
  const predictions = ensemble(readModels(inputs.models), weights);
  if (!predictions.every(Number.isFinite)) throw new Error("a model has diverged: some predictions are not numbers");

  const answers = await withDatabase(context, (database) =>
    readArrays(database, sql`SELECT row, ln(1 + greatest(retweets, 0)) AS label FROM ${parquet(inputs.answers)}`, {
      row: Int32Array,
      label: Float32Array,
    }),
  );
  const errors = squaredErrors(
    Float32Array.from(answers.row, (row) => predictions[row - train]),
    answers.label,
  );

  const metrics: Metrics = { holdout: Object.keys(models).length > 1 ? { msle, ...models } : { msle } };
  const files: Record<string, Uint8Array> = {};
  for (const [split, start, end] of [
    ["validation", train, train + validation],
    ["test", train + validation, all],
  ] as const) {
    const lines = Array.from(predictions.subarray(start - train, end - train), (value) => `${toCount(value)}\n`);
    files[basename(outputs[split])] = Buffer.from(lines.join(""));
    writeFileSync(outputs[split], files[basename(outputs[split])]);
    const own = errors.filter((_, at) => answers.row[at] >= start && answers.row[at] < end);
    if (own.length > 0) metrics[split] = { msle: mean(own) };
  }
  writeZip(outputs.zip, files);
  writeFileSync(outputs.metrics, `${JSON.stringify({ ...metrics, note: noteOn(inputs.about) }, null, 2)}\n`);
};

export default submission;
