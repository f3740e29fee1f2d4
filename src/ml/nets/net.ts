// Input layers and the graph behind them, run batch by batch.
import { type Batch, type InputLayer, type RowList, STAGE_ROWS } from "./layer.ts";
import type { Parameters } from "./parameters.ts";
import type { Pass } from "./program.ts";

export class Net {
  readonly parameters: Parameters;
  readonly batchSize: number;
  readonly #inputs: InputLayer[];
  readonly #loss: Pass;

  /** `loss` also sets the gradients of its own parameters and of the input layers' outputs. */
  constructor(parameters: Parameters, batchSize: number, inputs: InputLayer[], loss: Pass) {
    this.parameters = parameters;
    this.batchSize = batchSize;
    this.#inputs = inputs;
    this.#loss = loss;
  }

  /** The last batch is filled up from the start of `rows`. */
  *batches(rows: RowList): Generator<Batch> {
    const { batchSize } = this;
    const stageSize = STAGE_ROWS - (STAGE_ROWS % batchSize);
    for (let first = 0; first < rows.length; first += stageSize) {
      const staged = new Int32Array(Math.min(stageSize, Math.ceil((rows.length - first) / batchSize) * batchSize));
      for (let at = 0; at < staged.length; at++) staged[at] = rows[(first + at) % rows.length];
      for (const input of this.#inputs) input.stage(staged);
      for (let start = 0; start < staged.length; start += batchSize) {
        yield { rows: staged.subarray(start, start + batchSize), start };
      }
    }
  }

  /** Sets every parameter's gradient, and returns the loss. */
  async differentiate(batch: Required<Batch>): Promise<number> {
    for (const input of this.#inputs) input.forward(batch);
    const [loss] = await this.#loss(batch);
    for (const input of this.#inputs) input.backward?.();
    return loss;
  }

  /** What `pass` gives for each row: [rows × width]. */
  async predict(pass: Pass, rows: RowList, width = 1): Promise<Float32Array> {
    const result = new Float32Array(rows.length * width);
    let filled = 0;
    for (const batch of this.batches(rows)) {
      for (const input of this.#inputs) input.forward(batch);
      const output = await pass(batch);
      result.set(output.subarray(0, result.length - filled), filled);
      filled += output.length;
    }
    return result;
  }
}
