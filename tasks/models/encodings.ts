// The features that are made from labels, for one stage: the favourites baseline, the user's
// target encoding (4.3), and encodings of the residual that the baseline leaves.
import type { Task } from "retweet-dag";
import { binColumn } from "retweet-dag/ml/binning";
import { Effects, type Field } from "retweet-dag/ml/effects";
import { everyRow, sortByGroup } from "retweet-dag/ml/rows";
import { favouriteSteps, fitBaseline } from "./baseline.ts";
import { ColumnWriter } from "./columns.ts";
import { Rows, type StageName } from "./stages.ts";

const FOLDS = 5;
const SWEEPS = 4;
const TOKEN_PRIORS = { mentions: 6, urls: 10, domains: 15, hashtags: 12, entities: 25 };
const USER_TARGET = "encoded_user_target";

/** A tweet that is expected to get few retweets also strays less from that. */
const scaleOf = (baseline: number) => Math.min(0.25 + baseline, 1.2);

/** The user comes first. */
function fieldsOf(rows: Rows): Record<string, Field> {
  const user = rows.read("user", "Int32Array");
  const favourites = rows.read("favorites", "Float32Array");
  const [mentions, urls] = [rows.tokens("mentions").offsets, rows.tokens("urls").offsets];
  const has = (offsets: Int32Array, row: number) => Number(offsets[row] < offsets[row + 1]);
  const band = (count: number) => Number(count >= 1) + Number(count >= 3) + Number(count >= 10);
  const userBy = (quarter: (row: number) => number) => ({
    ids: user.map((id, row) => 4 * id + quarter(row)),
    prior: 10,
  });
  const tokens = Object.entries(TOKEN_PRIORS).map(([kind, prior]) => [kind, { ...rows.tokens(kind), prior }]);
  return {
    user: { ids: user, prior: 3 },
    user_by_favorites: userBy((row) => band(favourites[row])),
    user_by_form: userBy((row) => 2 * has(mentions, row) + has(urls, row)),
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
  const order = sortByGroup(everyRow(all), rows.read("user", "Int32Array"), users).sorted;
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

/** Returns columns by row. None of a row's values depends on its own label. */
export function encode(rows: Rows, stage: StageName, onFold = (_done: number) => {}) {
  const { order, labels, folds, steps, fitted } = arrange(rows, stage);
  const fields = fieldsOf(rows);
  const names = Object.keys(fields);
  const effects = new Effects(Object.values(fields), order);
  const columns: Record<string, Float32Array> = {};

  /** Shows what a baseline leaves of the sources' labels. Both tables are by step. */
  const observe = (sources: Int32Array, baseline: Float32Array, scaleAtStep: Float32Array) => {
    const [residuals, scales] = [effects.residuals.fill(0), effects.scales.fill(0)];
    for (let at = 0; at < sources.length; at++) {
      const place = sources[at];
      residuals[place] = labels[place] - baseline[steps[place]];
      scales[place] = scaleAtStep[steps[place]];
    }
  };

  for (let fold = 0; fold <= FOLDS; fold++) {
    const sources = placesWhere(folds, (other) => other !== fold && other < FOLDS);
    const targets = placesWhere(folds, (other) => other === fold);
    const fill = (name: string, values: Float32Array, factor = 1) => {
      columns[name] ??= new Float32Array(order.length);
      const column = columns[name];
      for (let at = 0; at < targets.length; at++) column[order[targets[at]]] = factor * values[targets[at]];
    };

    const baseline = fitBaseline(steps, labels, sources);
    observe(sources, baseline.slice().fill(0), baseline.slice().fill(1));
    fill(USER_TARGET, effects.separate(0, 0));

    const scaleAtStep = baseline.map(scaleOf);
    observe(sources, baseline, scaleAtStep);
    for (const [field, name] of names.entries()) {
      fill(`encoded_${name}`, effects.separate(field));
      // Scaled to all the fitted rows, so that folds and later rows count alike.
      fill(`encoded_${name}_evidence`, effects.evidence(field), fitted / sources.length);
    }

    const sums = effects.joint(SWEEPS);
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
