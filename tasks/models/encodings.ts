// The features that are made from labels, for one stage: the favourites baseline, the user's
// target encoding (4.3), and encodings of the residual that the baseline leaves.
import type { Task } from "retweet-dag";
import { binColumn } from "retweet-dag/ml/binning";
import {
  addToRows,
  categoryField,
  evidenceOf,
  type Field,
  jointEffects,
  separateEffects,
  tokenField,
} from "retweet-dag/ml/effects";
import { sortByGroup } from "retweet-dag/ml/grouping";
import { favouriteSteps, fitBaseline } from "./baseline.ts";
import { ColumnWriter } from "./columns.ts";
import { Rows, type StageName } from "./stages.ts";

const FOLDS = 5;
const SWEEPS = 4;
const TOKEN_PRIORS = { mentions: 6, urls: 10, domains: 15, hashtags: 12, entities: 25 };
const USER_TARGET = "encoded_user_target";

/** A tweet that is expected to get few retweets also strays less from that. */
const scaleOf = (baseline: number) => Math.min(0.25 + baseline, 1.2);

/** Their rows are the tweets in `order`. */
function fieldsOf(rows: Rows, order: Int32Array): Record<string, Field> {
  const user = rows.read("user", "Int32Array");
  const favourites = rows.read("favorites", "Float32Array");
  const [mentions, urls] = [rows.tokens("mentions").offsets, rows.tokens("urls").offsets];
  const has = (offsets: Int32Array, row: number) => Number(offsets[row] < offsets[row + 1]);
  const band = (count: number) => Number(count >= 1) + Number(count >= 3) + Number(count >= 10);
  const category = (code: (row: number) => number, prior: number) => categoryField(order.map(code), prior);
  const tokens = Object.entries(TOKEN_PRIORS).map(([kind, prior]) => [
    kind,
    tokenField(rows.tokens(kind), order, prior),
  ]);
  return {
    user: category((row) => user[row], 3),
    user_by_favorites: category((row) => 4 * user[row] + band(favourites[row]), 10),
    user_by_form: category((row) => 4 * user[row] + 2 * has(mentions, row) + has(urls, row), 10),
    ...Object.fromEntries(tokens),
  };
}

function placesWhere(folds: Uint8Array, keep: (fold: number) => boolean): Int32Array {
  const isKept = Uint8Array.from({ length: FOLDS + 1 }, (_, fold) => Number(keep(fold)));
  const kept = new Int32Array(folds.length);
  let count = 0;
  for (let place = 0; place < folds.length; place++) {
    kept[count] = place;
    count += isKept[folds[place]];
  }
  return kept.subarray(0, count);
}

/** The stage with each user's tweets side by side, so that the users' large tables are read in order. */
function arrange(rows: Rows, stage: StageName) {
  const { fit, labels: labelOfRow } = rows.stage(stage);
  const { all, users } = rows.about;
  const everyRow = new Int32Array(all).map((_, row) => row);
  const order = sortByGroup(everyRow, rows.read("user", "Int32Array"), users).sorted;
  // Each fold is a stretch of time, encoded from the others; the rows to predict are encoded from them all.
  // Random folds would let a tweet learn from its own day, which no later tweet can.
  const foldOfRow = new Uint8Array(all).fill(FOLDS);
  for (let at = 0; at < fit.length; at++) foldOfRow[fit[at]] = Math.floor((at * FOLDS) / fit.length);
  const stepOfRow = favouriteSteps(rows.read("favorites", "Float32Array"));
  const [labels, folds, steps] = [new Float32Array(all), new Uint8Array(all), new Uint8Array(all)];
  for (let place = 0; place < all; place++) {
    labels[place] = labelOfRow[order[place]];
    folds[place] = foldOfRow[order[place]];
    steps[place] = stepOfRow[order[place]];
  }
  return { order, labels, folds, steps, fitted: fit.length };
}

/** What a baseline leaves of the labels of the sources. Both tables are by step. */
function observe({ labels, steps }: Arranged, sources: Int32Array, baseline: Float32Array, scales: Float32Array) {
  const observed = { residuals: new Float32Array(labels.length), scales: new Float32Array(labels.length) };
  for (let at = 0; at < sources.length; at++) {
    const place = sources[at];
    observed.residuals[place] = labels[place] - baseline[steps[place]];
    observed.scales[place] = scales[steps[place]];
  }
  return observed;
}

type Arranged = ReturnType<typeof arrange>;

/** Returns columns by row. None of a row's values depends on its own label. */
export function encode(rows: Rows, stage: StageName, onFold = (_done: number) => {}) {
  const arranged = arrange(rows, stage);
  const { order, labels, folds, steps, fitted } = arranged;
  const fields = fieldsOf(rows, order);
  const columns: Record<string, Float32Array> = {};
  const sums = new Float32Array(order.length);

  for (let fold = 0; fold <= FOLDS; fold++) {
    const sources = placesWhere(folds, (other) => other !== fold && other < FOLDS);
    const targets = placesWhere(folds, (other) => other === fold);
    const fill = (name: string, values: Float32Array, factor = 1) => {
      columns[name] ??= new Float32Array(order.length);
      const column = columns[name];
      for (let at = 0; at < targets.length; at++) column[order[targets[at]]] = factor * values[targets[at]];
    };

    const user = { ...fields.user, prior: 0 };
    const baseline = fitBaseline(steps, labels, sources);
    const raw = observe(
      arranged,
      sources,
      baseline.map(() => 0),
      baseline.map(() => 1),
    );
    fill(USER_TARGET, addToRows(user, separateEffects(user, evidenceOf(user, raw), raw), sums.fill(0)));

    const scaleAtStep = baseline.map(scaleOf);
    const observed = observe(arranged, sources, baseline, scaleAtStep);
    const evidence = Object.entries(fields).map(([name, field]) => {
      const seen = evidenceOf(field, observed);
      fill(`encoded_${name}`, addToRows(field, separateEffects(field, seen, observed), sums.fill(0)));
      // Scaled to all the fitted rows, so that folds and later rows count alike.
      fill(`encoded_${name}_evidence`, addToRows(field, seen, sums.fill(0)), fitted / sources.length);
      return seen;
    });

    const all = Object.values(fields);
    sums.fill(0);
    for (const [index, effects] of jointEffects(all, evidence, observed, SWEEPS).entries())
      addToRows(all[index], effects, sums);
    fill("encoded_joint", sums);
    for (const place of targets) sums[place] = baseline[steps[place]] + scaleAtStep[steps[place]] * sums[place];
    fill("encoded_prediction", sums);
    for (const place of targets) sums[place] = baseline[steps[place]];
    fill("baseline", sums);
    onFold(fold + 1);
  }
  return columns;
}

const encodings: Task<string, string, { stage: StageName }> = ({ inputs, outputs, args, progress }) => {
  const { baseline, ...columns } = encode(new Rows(inputs), args.stage, (done) => progress(done, FOLDS + 1));
  const writer = new ColumnWriter(outputs);
  writer.bundle.add("baseline", baseline);
  for (const [name, values] of Object.entries(columns)) {
    writer.add(binColumn(name, values), name === USER_TARGET ? "user-target" : "residuals", "row");
  }
  writer.finish();
};

export default encodings;
