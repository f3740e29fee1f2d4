// Generated data for the tree tests.
import { binColumn, binMatrix } from "retweet-dag/ml/binning";
import { Random } from "retweet-dag/ml/random";

export const range = (from, to) => Int32Array.from({ length: to - from }, (_, at) => from + at);

export const matrixOf = (columns, categorical = []) => {
  const all = Object.values(columns);
  const values = Float32Array.from(
    { length: all.length * all[0].length },
    (_, at) => all[at % all.length][Math.floor(at / all.length)],
  );
  return { values, names: Object.keys(columns), categorical };
};

export const meanSquare = (scores, labels) =>
  scores.reduce((sum, score, at) => sum + (score - labels[at]) ** 2, 0) / scores.length;

/** Smooth, stepped, partly missing, mostly zero and categorical columns, with noise of variance 0.01. */
export function mixed(rows, seed = 0) {
  const random = new Random(seed);
  const column = (draw) => Float32Array.from({ length: rows }, draw);
  const columns = {
    smooth: column(() => random.normal()),
    stepped: column(() => random.below(7) - 3),
    gappy: column(() => (random.uniform() < 0.3 ? Number.NaN : random.uniform())),
    sparse: column(() => (random.uniform() < 0.9 ? 0 : random.normal())),
    kind: column(() => (random.uniform() < 0.05 ? Number.NaN : 3 * random.below(20))),
    noise: column(() => random.uniform()),
    constant: column(() => 1),
  };
  const { smooth, stepped, gappy, sparse, kind } = columns;
  const labels = column(
    (_, row) =>
      Math.sin(smooth[row]) +
      (stepped[row] > 0 ? 0.5 * smooth[row] : 0) +
      (Number.isNaN(gappy[row]) ? 1 : gappy[row]) +
      Math.sign(sparse[row]) +
      (kind[row] % 4 === 1 ? 1 : 0) +
      0.1 * random.normal(),
  );
  const matrix = matrixOf(columns, ["kind"]);
  return { columns, matrix, table: binMatrix(matrix), labels };
}

/** The same data twice: with 40 columns stored per user, and with them spread over the rows. */
export function withUsers(rows, users) {
  const random = new Random(5);
  const { table, labels } = mixed(rows);
  const index = Int32Array.from({ length: rows }, () => Math.floor(users * random.uniform() ** 2));
  const columns = Array.from({ length: 40 }, (_, at) => {
    const isMissing = (user) => at >= 20 && user % 3 > 0;
    return binColumn(
      `user_${at}`,
      Float32Array.from({ length: users }, (_, user) => (isMissing(user) ? Number.NaN : random.normal())),
    );
  });
  const spread = columns.map((column) => ({ ...column, bins: Uint8Array.from(index, (user) => column.bins[user]) }));
  return {
    labels: labels.map((label, row) => label + (spread[3].bins[row] + spread[31].bins[row]) / 128),
    grouped: { ...table, grouped: { index, groups: users, columns } },
    flat: { rows, columns: [...table.columns, ...spread] },
  };
}
