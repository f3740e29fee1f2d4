// Classifies the test posts or a new table with the saved model, and scores the rows that have labels.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "retweet-dag";
import { confusion, metrics } from "retweet-dag/ml/classification";
import { writeCsv } from "retweet-dag/table/csv";
import { withDatabase } from "retweet-dag/table/database";
import { arrayTable } from "retweet-dag/table/from-arrays";
import { identifier, sql } from "retweet-dag/table/sql";
import { digestOf, GENERATED_MARK, noteOn } from "./data/about.ts";
import { loadDcard } from "./data/dcard.ts";
import { readExamples } from "./data/rows.ts";
import { loadNewTable } from "./data/single-table.ts";
import { findSources } from "./data/sources.ts";
import { outcomes, writeFigures, writeMetrics } from "./figures.ts";
import { scoresOf } from "./learning/classifiers.ts";
import { fillEmptyCells } from "./learning/resamplers.ts";
import type { Model } from "./model.ts";
import { load } from "./store.ts";

type Outputs = Record<"predictions" | "metrics" | "figures", string>;

const predict: Task<{ model: string; data: string }, Outputs> = (context) =>
  withDatabase(context, async (database) => {
    const { inputs, outputs } = context;
    const { about, fills, threshold, classifier } = load<Model>(inputs.model);
    const data = { path: inputs.data, sources: await findSources(database, inputs.data) };
    if (about.layout) await loadNewTable(database, data, about, about.layout);
    else await loadDcard(database, { ...data, split: "test" }, about.settings);
    const { features, labels } = await readExamples(database, about.features.length);
    const trainedOnThese = digestOf(features) === about.digest;
    fillEmptyCells(features, fills);
    const scores = scoresOf(classifier, features);

    const predicted = arrayTable(database, {
      record: new Int32Array(scores.length).map((_, row) => row),
      class: new Uint8Array(scores.length).map((_, row) => Number(scores[row] > threshold)),
    });
    const header = about.layout ? [about.layout.id ?? "row", "is_positive"] : ["post_key", "is_trending"];
    const [key, answer] = header.map(identifier);
    await writeCsv(
      database,
      outputs.predictions,
      sql`SELECT key AS ${key}, class AS ${answer} FROM examples JOIN ${predicted} USING (record) ORDER BY record`,
    );

    const isLabelled = (_: number, row: number) => !Number.isNaN(labels[row]);
    const known = new Uint8Array(labels.filter(isLabelled));
    if (trainedOnThese || known.length === 0) {
      const reason = trainedOnThese ? "these are the training rows; set `new` to others" : "the rows have no labels";
      writeMetrics(outputs.metrics, { note: `not scored: ${reason}` });
      writeFigures(outputs.figures, []);
      return;
    }
    const counts = confusion(known, scores.filter(isLabelled), threshold);
    const note = noteOn({ generated: about.generated || existsSync(join(data.path, GENERATED_MARK)) });
    writeMetrics(outputs.metrics, { note, test: metrics(counts) });
    writeFigures(outputs.figures, outcomes("on the test rows", [counts]), note);
  });

export default predict;
