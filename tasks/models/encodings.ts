// The features that are made from labels, for one stage: the favourites baseline, the user's
// target encoding (4.3), and encodings of the residual that the baseline leaves.
import type { Task } from "retweet-dag";
import { binColumn } from "retweet-dag/ml/binning";
import {
  categoryField,
  evidenceOf,
  type Field,
  jointEffects,
  rowEffect,
  separateEffects,
} from "retweet-dag/ml/effects";
import { favouriteSteps, fitBaseline } from "./baseline.ts";
import { ColumnWriter } from "./columns.ts";
import { Rows, type StageName } from "./stages.ts";

const FOLDS = 5;
const SWEEPS = 4;
const TOKEN_PRIORS = { mentions: 6, urls: 10, domains: 15, hashtags: 12, entities: 25 };
const USER_TARGET = "encoded_user_target";

/** A tweet that is expected to get few retweets also strays less from that. */
const scaleOf = (baseline: number) => Math.min(0.25 + baseline, 1.2);

function fieldsOf(rows: Rows): Record<string, Field> {
  const user = rows.read("user", "Int32Array");
  const favourites = rows.read("favorites", "Float32Array");
  const tokens = Object.fromEntries(
    Object.entries(TOKEN_PRIORS).map(([kind, prior]) => [kind, { ...rows.tokens(kind), prior }]),
  );
  const has = (kind: string, row: number) => Number(tokens[kind].offsets[row] < tokens[kind].offsets[row + 1]);
  const band = (count: number) => Number(count >= 1) + Number(count >= 3) + Number(count >= 10);
  const userBy = (quarter: (row: number) => number) =>
    categoryField(
      user.map((id, row) => 4 * id + quarter(row)),
      10,
    );
  return {
    user: categoryField(user, 3),
    user_by_favorites: userBy((row) => band(favourites[row])),
    user_by_form: userBy((row) => 2 * has("mentions", row) + has("urls", row)),
    ...tokens,
  };
}

/**
 * Each fold is a stretch of time, encoded from the others; the rows to predict are encoded from them all.
 * Random folds would let a tweet learn from its own day, which no later tweet can.
 */
function* timeFolds(fit: Int32Array, rowCount: number) {
  const foldOf = new Int8Array(rowCount).fill(FOLDS);
  for (let at = 0; at < fit.length; at++) foldOf[fit[at]] = Math.floor((at * FOLDS) / fit.length);
  const rowsWhere = (keep: (fold: number) => boolean) => {
    const kept = new Int32Array(rowCount);
    let count = 0;
    for (let row = 0; row < rowCount; row++) if (keep(foldOf[row])) kept[count++] = row;
    return kept.subarray(0, count);
  };
  for (let fold = 0; fold <= FOLDS; fold++) {
    yield {
      sources: rowsWhere((other) => other !== fold && other < FOLDS),
      targets: rowsWhere((other) => other === fold),
    };
  }
}

/** Returns columns by row. None of a row's values depends on its own label. */
export function encode(rows: Rows, stage: StageName, onFold = (_done: number) => {}) {
  const { fit, labels } = rows.stage(stage);
  const rowCount = labels.length;
  const steps = favouriteSteps(rows.read("favorites", "Float32Array"));
  const fields = fieldsOf(rows);
  const columns: Record<string, Float32Array> = {};
  const ones = new Float32Array(rowCount).fill(1);

  let done = 0;
  for (const { sources, targets } of timeFolds(fit, rowCount)) {
    const fill = (name: string, value: (row: number) => number) => {
      columns[name] ??= new Float32Array(rowCount);
      const column = columns[name];
      for (let at = 0; at < targets.length; at++) column[targets[at]] = value(targets[at]);
    };

    const user = { ...fields.user, prior: 0 };
    const raw = { rows: sources, residuals: labels, scales: ones };
    const userMeans = separateEffects(user, evidenceOf(user, raw), raw);
    fill(USER_TARGET, (row) => rowEffect(user, userMeans, row));

    const baseline = fitBaseline(steps, labels, sources);
    const scaleAtStep = baseline.map(scaleOf);
    fill("baseline", (row) => baseline[steps[row]]);
    const observed = { rows: sources, residuals: new Float32Array(rowCount), scales: new Float32Array(rowCount) };
    for (const row of sources) {
      observed.residuals[row] = labels[row] - baseline[steps[row]];
      observed.scales[row] = scaleAtStep[steps[row]];
    }

    const evidence = Object.entries(fields).map(([name, field]) => {
      const seen = evidenceOf(field, observed);
      const effects = separateEffects(field, seen, observed);
      fill(`encoded_${name}`, (row) => rowEffect(field, effects, row));
      // Scaled to all the fitted rows, so that folds and later rows count alike.
      fill(`encoded_${name}_evidence`, (row) => (rowEffect(field, seen, row) * fit.length) / sources.length);
      return seen;
    });

    const all = Object.values(fields);
    const effects = jointEffects(all, evidence, observed, SWEEPS);
    fill("encoded_joint", (row) => all.reduce((sum, field, index) => sum + rowEffect(field, effects[index], row), 0));
    fill("encoded_prediction", (row) => baseline[steps[row]] + scaleAtStep[steps[row]] * columns.encoded_joint[row]);
    onFold(++done);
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
