// Gradient boosting with leaf-wise trees, as in LightGBM.
import type * as v from "valibot";
import { binMatrix, countRows, type Matrix, matrixColumns, rebin } from "./binning.ts";
import { boost, type RunOptions } from "./trees/boost.ts";
import { growLeafwise } from "./trees/grow-leafwise.ts";
import type { Model } from "./trees/model.ts";
import { checkData, type TrainingData } from "./trees/objective.ts";
import { amount, boostingOptions, fraction, parseOptions, wholeNumber } from "./trees/options.ts";
import { MAX_LEAVES } from "./trees/router.ts";
import { checkLength, everyRow } from "./trees/table.ts";

const leafwiseOptions = {
  ...boostingOptions,
  leaves: wholeNumber(2, MAX_LEAVES / 2, 31),
  maxDepth: wholeNumber(0, MAX_LEAVES / 2, 0),
  minLeafRows: wholeNumber(0, 2 ** 31, 20),
  minLeafWeight: amount(1e-3),
  minGain: amount(0),
  l1: amount(0),
  l2: amount(0),
  rowFraction: fraction(1),
};

export type LeafwiseOptions = v.InferInput<v.ObjectSchema<typeof leafwiseOptions, undefined>>;

export function trainLeafwise(data: TrainingData, given: LeafwiseOptions = {}, run: RunOptions = {}): Model {
  const options = parseOptions(leafwiseOptions, given);
  return boost(
    { kind: "leafwise", options, grow: (grower, seed) => growLeafwise(grower, { ...options, seed }) },
    checkData(data, options.loss),
    run,
  );
}

export interface LabelledMatrix {
  matrix: Matrix;
  labels: ArrayLike<number>;
  weights?: ArrayLike<number>;
}

/** One table of both parts, in the bins of the training part. */
function stack(training: LabelledMatrix, validation: LabelledMatrix): TrainingData {
  const { names } = training.matrix;
  if (JSON.stringify(validation.matrix.names) !== JSON.stringify(names)) {
    throw new Error("the validation matrix must have the training matrix's columns, in the same order");
  }
  const { rows: trainingRows, columns: own } = binMatrix(training.matrix);
  const rows = trainingRows + countRows(validation.matrix);
  const columns = Array.from(matrixColumns(validation.matrix), (values, at) => {
    return { ...own[at], bins: Buffer.concat([own[at].bins, rebin(own[at], values).bins]) };
  });
  const both = (what: "labels" | "weights") => {
    checkLength(what, training[what], trainingRows);
    checkLength(`validation.${what}`, validation[what], rows - trainingRows);
    const values = new Float64Array(rows).fill(1);
    values.set(training[what] ?? []);
    values.set(validation[what] ?? [], trainingRows);
    return values;
  };
  const all = everyRow(rows);
  const parts = { rows: all.subarray(0, trainingRows), validationRows: all.subarray(trainingRows) };
  return { table: { rows, columns }, labels: both("labels"), weights: both("weights"), ...parts };
}

/** Bins a plain matrix and trains on it. */
export function fitLeafwise(
  { validation, ...training }: LabelledMatrix & { validation?: LabelledMatrix },
  options?: LeafwiseOptions,
  run?: RunOptions,
): Model {
  const data = validation ? stack(training, validation) : { ...training, table: binMatrix(training.matrix) };
  return trainLeafwise(data, options, run);
}
