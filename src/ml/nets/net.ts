// Input layers joined to a dense stack, run batch by batch.
import { type DenseLayer, DenseStack, type Targets } from "./dense.ts";
import { type Batch, type InputLayer, type RowList, STAGE_ROWS } from "./layer.ts";
import type { Parameters } from "./parameters.ts";

export interface NetDesign {
  parameters: Parameters;
  batchSize: number;
  /** For the matrix products, whose rounding may depend on it. 1 by default. */
  threads?: number;
  inputs: InputLayer[];
  layers: DenseLayer[];
  targets: Targets;
  /** Called after the input layers have run. */
  fillTargets?(rows: RowList): void;
}

export interface Net {
  parameters: Parameters;
  batchSize: number;
  /** The last batch is filled up from the start of `rows`. */
  batches(rows: RowList): Iterable<Batch>;
  /** Sets every parameter's gradient, and returns the loss. The batch needs `noise`. */
  differentiate(batch: Batch): Promise<number>;
  /** The output of the first `depth` dense layers, by default all: [rows × width]. */
  predict(rows: RowList, depth?: number): Promise<Float32Array>;
}

export async function buildNet(design: NetDesign): Promise<Net> {
  const { parameters, batchSize, layers } = design;
  const inputs = design.inputs.filter(({ width }) => width > 0);
  if (inputs.length === 0) throw new RangeError("a net needs at least one input");
  const stack = new DenseStack(parameters, inputs, layers, batchSize, design.threads ?? 1);
  const trainStack = await stack.compileTraining(design.targets);
  const predictors: ReturnType<DenseStack["compilePrediction"]>[] = [];

  function* batches(rows: RowList): Iterable<Batch> {
    const stageSize = STAGE_ROWS - (STAGE_ROWS % batchSize);
    for (let first = 0; first < rows.length; first += stageSize) {
      const staged = new Int32Array(Math.min(stageSize, Math.ceil((rows.length - first) / batchSize) * batchSize));
      for (let at = 0; at < staged.length; at++) staged[at] = rows[(first + at) % rows.length];
      for (const input of inputs) input.stage?.(staged);
      for (let start = 0; start < staged.length; start += batchSize) {
        yield { rows: staged.subarray(start, start + batchSize), start };
      }
    }
  }

  async function differentiate(batch: Batch): Promise<number> {
    for (const input of inputs) input.forward(batch);
    design.fillTargets?.(batch.rows);
    const loss = await trainStack(batch);
    for (const input of inputs) input.backward?.();
    return loss;
  }

  async function predict(rows: RowList, depth = layers.length): Promise<Float32Array> {
    predictors[depth] ??= stack.compilePrediction(depth);
    const runStack = await predictors[depth];
    const result = new Float32Array(rows.length * layers[depth - 1].width);
    let filled = 0;
    for (const batch of batches(rows)) {
      for (const input of inputs) input.forward(batch);
      const output = await runStack(batch);
      result.set(output.subarray(0, result.length - filled), filled);
      filled += output.length;
    }
    return result;
  }

  return { parameters, batchSize, batches, differentiate, predict };
}
