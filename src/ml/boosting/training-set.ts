// Examples made ready for the tree classifiers, once for any number of fits. Plain data, so it can be stored.
import type { BinnedColumn, BinnedTable } from "../binned.ts";
import { binColumn, rebin } from "../binning.ts";
import { columnOf, type Examples, rowsWhere } from "../matrix.ts";

/** Tables with no more values than this are split exactly. */
const EXACT_VALUES = 100_000;
const XGBOOST_BINS = 256;
const MAX_BORDERS = 254;

export interface TrainingSet {
  labels: Uint8Array;
  /** For the classifiers that scikit-learn splits exactly: the columns themselves, or bins that come close. */
  fine: Float32Array[] | BinnedTable;
  /** XGBoost's own bins, which are part of its result. */
  quantiles: BinnedTable;
}

/** Plain quantiles would leave a class of 2% some five bins, so its values are repeated until the classes are even. */
function balancedBins(name: string, values: Float32Array, minority: Int32Array): BinnedColumn {
  const even = new Float32Array(2 * (values.length - minority.length));
  even.set(values);
  for (let at = values.length; at < even.length; at++) even[at] = values[minority[at % minority.length]];
  const column = binColumn(name, even);
  return { ...column, bins: column.bins.slice(0, values.length) };
}

/** The largest float below `value`. */
function justBelow(value: number): number {
  return Math.fround(value - Math.max(Math.abs(value) * (2 ** -24 + 2 ** -40), 2 ** -149));
}

/** Each bin starts at a value of the column: at every one if they are few, or else at even ranks. */
function quantileBins(name: string, values: Float32Array): BinnedColumn {
  const sorted = values.toSorted();
  const distinct = sorted.filter((value, at) => value !== sorted[at - 1]);
  const atRank = (_: unknown, bin: number) => sorted[Math.floor((bin * sorted.length) / XGBOOST_BINS)];
  const starts = distinct.length <= XGBOOST_BINS ? distinct : new Set(Array.from({ length: XGBOOST_BINS }, atRank));
  const borders = Float32Array.from([...starts].slice(1).slice(-MAX_BORDERS), justBelow);
  return rebin({ name, borders, centres: new Float32Array(), categorical: false }, values);
}

export function trainingSet({ features, labels }: Examples): TrainingSet {
  const { rows } = features;
  const positives = labels.reduce((sum, label) => sum + label, 0);
  if (positives === 0 || positives === rows) throw new RangeError("the labels must hold both classes, 0 and 1");
  const columns = Array.from({ length: features.columns }, (_, column) => {
    const values = new Float32Array(columnOf(features, column));
    if (!values.every(Number.isFinite)) throw new RangeError(`column ${column} has a missing or infinite value`);
    return values;
  });
  const minority = rowsWhere(rows, (row) => labels[row] === Number(2 * positives < rows));
  const binned = (bin: typeof balancedBins): BinnedTable => ({
    rows,
    columns: columns.map((values, column) => bin(String(column), values, minority)),
  });
  return {
    labels,
    fine: features.values.length <= EXACT_VALUES ? columns : binned(balancedBins),
    quantiles: binned(quantileBins),
  };
}
