// One-dimensional filters and max pooling over blocks of columns, such as an embedding's.
import { type Batch, type InputLayer, type RowList, weightsFor } from "./layer.ts";
import { type NumberSource, Numbers } from "./numbers.ts";
import type { Parameter, Parameters } from "./parameters.ts";

const TAPS = 3;

interface Block {
  numbers: Numbers;
  weights: Parameter;
  /** Where its filters begin in the layer's arrays, in bytes. */
  offset: number;
}

export class Convolutions implements InputLayer {
  readonly byFeature = true;
  readonly width: number;
  readonly output: Float32Array;
  readonly gradient: Float32Array;
  readonly #source: NumberSource;
  readonly #filters: number;
  readonly #blocks: Block[];
  readonly #winners: Int32Array;
  readonly #strip: Float32Array;

  constructor(parameters: Parameters, source: NumberSource, blocks: string[][], filters: number) {
    const { kernel, batchSize } = source;
    this.#source = source;
    this.#filters = filters;
    this.#blocks = blocks.map((names, at) => {
      if (names.length < TAPS) throw new RangeError(`a block to convolve needs ${TAPS} columns, but is [${names}]`);
      return {
        numbers: new Numbers(source, names, true),
        weights: parameters.addDense(filters * (TAPS + 1), 0.2),
        offset: at * filters * batchSize * Float32Array.BYTES_PER_ELEMENT,
      };
    });
    this.width = blocks.length * filters;
    this.output = kernel.allocate(Float32Array, this.width * batchSize);
    this.gradient = kernel.allocate(Float32Array, this.width * batchSize);
    this.#winners = kernel.allocate(Int32Array, this.width * batchSize);
    this.#strip = kernel.allocate(Float32Array, 4 * Math.max(0, ...blocks.map(({ length }) => length)));
  }

  stage(rows: RowList): void {
    for (const { numbers } of this.#blocks) numbers.stage(rows);
  }

  forward(batch: Batch): void {
    for (const { numbers, weights, offset } of this.#blocks) {
      numbers.forward(batch);
      this.#source.kernel.exports.convolveForward(
        numbers.output.byteOffset,
        numbers.width,
        this.#source.batchSize,
        weightsFor(batch, weights).byteOffset,
        this.#filters,
        this.output.byteOffset + offset,
        this.#winners.byteOffset + offset,
        this.#strip.byteOffset,
      );
    }
  }

  backward(): void {
    for (const { numbers, weights, offset } of this.#blocks) {
      this.#source.kernel.exports.convolveBackward(
        numbers.output.byteOffset,
        this.#source.batchSize,
        this.#filters,
        this.output.byteOffset + offset,
        this.#winners.byteOffset + offset,
        this.gradient.byteOffset + offset,
        weights.gradient.byteOffset,
      );
    }
  }
}
