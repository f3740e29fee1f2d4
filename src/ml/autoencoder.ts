// Reduces vectors with a net that learns to rebuild them from a narrow code.
import type { InputLayer } from "./nets/layer.ts";
import { buildNet } from "./nets/net.ts";
import { Parameters } from "./nets/parameters.ts";
import { type CurvePoint, type Supervision, train } from "./nets/train.ts";

/** [rows × width] */
export interface Vectors {
  width: number;
  values: Float32Array;
}

export const AUTOENCODER_DEFAULTS = {
  /** The widths of ReLU layers before the code, mirrored after it. */
  hidden: [] as number[],
  epochs: 10,
  rate: 0.004,
  batchSize: 256,
  /** Like the seed, it is part of what decides the bytes. */
  threads: 1,
};

export interface AutoencoderOptions extends Partial<typeof AUTOENCODER_DEFAULTS>, Supervision {
  /** The code's width. */
  size: number;
  seed: number;
}

export interface Autoencoder {
  curve: CurvePoint[];
  /** [rows × width] → [rows × size], each within ±1. */
  encode(values: Float32Array): Promise<Float32Array>;
  /** [rows × width] → the same, rebuilt from the codes. */
  reconstruct(values: Float32Array): Promise<Float32Array>;
}

/** The deviation of the inputs once scaled, chosen so that the code's tanh seldom saturates. */
const INPUT_DEVIATION = 0.5;

/** Centres each column, and scales all by one factor so that their relative sizes remain. */
class ScaledRows implements InputLayer {
  readonly byFeature = false;
  readonly width: number;
  readonly output: Float32Array;
  readonly means: Float64Array;
  readonly scale: number;
  values: Float32Array;

  constructor({ width, values }: Vectors, batchSize: number) {
    this.width = width;
    this.values = values;
    this.output = new Float32Array(batchSize * width);
    const sums = new Float64Array(width);
    let squares = 0;
    for (let start = 0; start < values.length; start += width) {
      for (let column = 0; column < width; column++) {
        sums[column] += values[start + column];
        squares += values[start + column] ** 2;
      }
    }
    this.means = sums.map((sum) => (sum * width) / values.length);
    const variance = squares / values.length - this.means.reduce((sum, mean) => sum + mean ** 2, 0) / width;
    this.scale = variance > 1e-12 ? INPUT_DEVIATION / Math.sqrt(variance) : 1;
  }

  forward({ rows }: { rows: ArrayLike<number> }): void {
    const { width, values, output, means, scale } = this;
    for (let at = 0; at < rows.length; at++) {
      const from = rows[at] * width;
      const to = at * width;
      for (let column = 0; column < width; column++)
        output[to + column] = (values[from + column] - means[column]) * scale;
    }
  }
}

/** The untrained net, and its input layer. */
export async function buildAutoencoder(vectors: Vectors, options: AutoencoderOptions) {
  const { size, seed, hidden, batchSize, threads, epochs } = { ...AUTOENCODER_DEFAULTS, ...options };
  if (![size, ...hidden, batchSize, epochs].every((value) => Number.isInteger(value) && value > 0)) {
    throw new RangeError("an autoencoder's size, hidden widths, batch size and epochs must be whole numbers above 0");
  }
  const input = new ScaledRows(vectors, batchSize);
  const outer = hidden.map((width) => ({ width, activation: "Relu" as const }));
  const net = await buildNet({
    parameters: new Parameters(seed),
    batchSize,
    threads,
    inputs: [input],
    layers: [...outer, { width: size, activation: "Tanh" }, ...outer.toReversed(), { width: vectors.width }],
    targets: { values: input.output, weights: new Float32Array(batchSize).fill(1) },
  });
  return { net, input };
}

export async function trainAutoencoder(vectors: Vectors, options: AutoencoderOptions): Promise<Autoencoder> {
  const { width } = vectors;
  const { hidden, epochs, rate } = { ...AUTOENCODER_DEFAULTS, ...options };
  const { net, input } = await buildAutoencoder(vectors, options);
  const rowsOf = (values: Float32Array) => new Int32Array(values.length / width).map((_, row) => row);
  const steps = { rate, tableRate: 0, weightDecay: 0, rateDecay: 0.1 ** (1 / epochs) };
  const { curve } = await train(net, { ...options, ...steps, epochs, rows: rowsOf(vectors.values) });
  const run = (values: Float32Array, depth?: number) => {
    input.values = values;
    return net.predict(rowsOf(values), depth);
  };
  return {
    curve,
    encode: (values) => run(values, hidden.length + 1),
    reconstruct: async (values) =>
      (await run(values)).map((value, at) => value / input.scale + input.means[at % width]),
  };
}
