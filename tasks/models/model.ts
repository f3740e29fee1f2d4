// What all model tasks share: choosing rows, weights and columns for a stage, and writing the predictions.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, type Task, type TaskContext } from "retweet-dag";
import type { BinnedTable } from "retweet-dag/ml/binned";
import { type ColumnEntry, Columns, isInFamilies } from "./columns.ts";
import { downsample, FOLDS, type Fold } from "./downsampling.ts";
import { COMMON_USER, readTraining, type Training, writePredictions } from "./predictions.ts";
import { Rows, type Stage } from "./stages.ts";

/** `tuned` makes this a refit: it lists stage one's runs, whose mean length is kept. */
type Inputs = { rows: string; bins: string; encodings: string; tuned?: string[] };

export interface ModelArgs<Settings> {
  model: string;
  fold: Fold;
  /** The pipeline's seed, and this run's place in the bag. */
  seed: number;
  bag: number;
  /** Feature families to leave out. */
  without?: string[];
  /** Each is an addition to the paper's method. */
  beyond: { residuals: boolean; recency: number; reweight: boolean };
  settings: Settings;
}

export interface Problem<Settings> extends Stage {
  model: string;
  settings: Settings;
  rows: Rows;
  table: BinnedTable;
  columns: ColumnEntry[];
  weights?: Float32Array;
  baseline?: Float32Array;
  /** In a refit, the number of trees or epochs to train for. */
  length?: number;
  seed: number;
  threads: number;
  progress: TaskContext["progress"];
  checkpoint: { load(): Uint8Array | undefined; save(bytes: Uint8Array): void };
}

/** Whether a model has any use for a family of columns. */
type Reads<Settings> = (family: string, settings: Settings) => boolean;
type Fitted = Omit<Training, "model"> & { predictions: ArrayLike<number> };
type Learner<Settings> = (problem: Problem<Settings>) => Fitted | Promise<Fitted>;

/** Only the common-user model reads these (4.3). */
const COMMON_USER_FAMILIES = ["user-target", "moving-averages"];

function commonUsersOnly(rows: Rows, { fit, choose, predict, labels }: Stage): Stage {
  const user = rows.read("user", "Int32Array");
  const [before, after] = [rows.authorsOf(fit), rows.authorsOf(predict)];
  const common = (list: Int32Array) => list.filter((row) => before[user[row]] && after[user[row]]);
  return { fit: common(fit), choose: common(choose), predict: common(predict), labels };
}

function loadTable(
  rows: Rows,
  files: Columns[],
  { model, without = [], beyond }: ModelArgs<unknown>,
  reads: (family: string) => boolean,
) {
  const leftOut = [
    without,
    model === COMMON_USER ? [] : COMMON_USER_FAMILIES,
    beyond.residuals ? [] : "residuals",
  ].flat();
  const columns = files.flatMap((file) => file.load(({ family }) => reads(family) && !isInFamilies(family, leftOut)));
  const keyedBy = (key: string) => columns.filter((column) => column.key === key);
  const grouped = { index: rows.read("user", "Int32Array"), groups: rows.about.users, columns: keyedBy("user") };
  return { columns, table: { rows: rows.about.all, columns: keyedBy("row"), grouped } };
}

/** Later rows count more, since what is predicted lies later still; kept zeros stand in for the dropped ones. */
function weigh({ fit, labels }: Stage, { fold, beyond: { recency, reweight } }: ModelArgs<unknown>) {
  const zeroWeight = reweight && fold !== "all" ? FOLDS / (FOLDS - 1) : 1;
  if (recency === 0 && zeroWeight === 1) return undefined;
  const weights = new Float32Array(labels.length).fill(1);
  for (let at = 0; at < fit.length; at++) {
    weights[fit[at]] = Math.exp(recency * (at / fit.length - 0.5)) * (labels[fit[at]] === 0 ? zeroWeight : 1);
  }
  return weights;
}

function checkpointIn(scratch: string): Problem<unknown>["checkpoint"] {
  const path = join(scratch, "checkpoint");
  return {
    load: () => (existsSync(path) ? readFileSync(path) : undefined),
    save(bytes) {
      writeFileSync(`${path}.partial`, bytes, { flush: true });
      renameSync(`${path}.partial`, path);
    },
  };
}

function meanLength(paths: string[], model: string): number {
  const runs = paths.map(readTraining).filter((run) => run.model === model);
  if (runs.length === 0) throw new InputError(`"tuned" lists no run of the model "${model}"`);
  return runs.reduce((sum, { length }) => sum + length, 0) / runs.length;
}

export function modelTask<Settings>(
  learn: Learner<Settings>,
  reads: Reads<Settings> = () => true,
): Task<Inputs, string, ModelArgs<Settings>> {
  return async ({ inputs, outputs, args, cpus, scratch, progress }) => {
    const { model, fold, settings } = args;
    const rows = new Rows(inputs.rows);
    const whole = rows.stage(inputs.tuned ? "refit" : "tune");
    const stage = model === COMMON_USER ? commonUsersOnly(rows, whole) : whole;
    const length = inputs.tuned && meanLength(inputs.tuned, model);
    const byRow = new Float32Array(rows.about.all).fill(Number.NaN);

    let training: Omit<Training, "model"> = { length: 0, curve: [] };
    const hasNoCommonUsers = model === COMMON_USER && (stage.fit.length < FOLDS || !(length ?? stage.choose.length));
    if (!hasNoCommonUsers) {
      const encodings = new Columns(inputs.encodings);
      const { predictions, ...rest } = await learn({
        ...stage,
        ...loadTable(rows, [new Columns(inputs.bins), encodings], args, (family) => reads(family, settings)),
        model,
        settings,
        rows,
        length,
        fit: downsample(stage.fit, stage.labels, fold, args.seed + args.bag),
        weights: weigh(stage, args),
        baseline: args.beyond.residuals ? encodings.read("baseline", "Float32Array") : undefined,
        seed: (args.seed * 100 + args.bag) * (FOLDS + 1) + (fold === "all" ? FOLDS : fold),
        threads: cpus,
        progress,
        checkpoint: checkpointIn(scratch),
      });
      for (let at = 0; at < stage.predict.length; at++) byRow[stage.predict[at]] = predictions[at];
      training = rest;
    }
    writePredictions(
      outputs,
      { model, ...training },
      Float32Array.from(whole.predict, (row) => byRow[row]),
    );
  };
}
