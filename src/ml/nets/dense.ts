// Dense layers with ReLU and dropout, down to one output and its squared error, forward and backward.
import type { InputLayer } from "./layer.ts";
import { FLOAT } from "./onnx.ts";
import type { Parameter, Parameters } from "./parameters.ts";
import { type Pass, Program } from "./program.ts";

export interface DenseSettings {
  batchSize: number;
  hidden: number[];
  dropout: number;
}

interface Layer {
  width: number;
  /** [source's width × width] for each source: the input layers, or the layer before. */
  matrices: Parameter[];
  bias: Parameter;
}

type RowValue = (row: number) => number;

export class DenseStack {
  readonly #parameters: Parameters;
  readonly #inputs: InputLayer[];
  readonly #settings: DenseSettings;
  readonly #layers: Layer[];

  constructor(parameters: Parameters, inputs: InputLayer[], settings: DenseSettings) {
    this.#parameters = parameters;
    this.#inputs = inputs;
    this.#settings = settings;
    this.#layers = [...settings.hidden, 1].map((width, depth) => {
      const sources = depth === 0 ? inputs.map((input) => input.width) : [settings.hidden[depth - 1]];
      const spread = 1 / Math.sqrt(sources.reduce((sum, sourceWidth) => sum + sourceWidth));
      const matrices = sources.map((sourceWidth) => parameters.addDense(sourceWidth * width, spread));
      return { width, matrices, bias: parameters.addDense(width, 0) };
    });
  }

  /** The pass gives one value a row. */
  compilePrediction(): Promise<Pass> {
    const program = new Program();
    return program.compile(this.#forward(program, 0).output);
  }

  /** The pass gives the mean weighted squared error, and sets the gradients. */
  compileLoss(target: RowValue, weight: RowValue): Promise<Pass> {
    const { batchSize, dropout } = this.#settings;
    const program = new Program();
    const { output, steps } = this.#forward(program, dropout);
    const perRow = (value: RowValue) => {
      const values = new Float32Array(batchSize);
      return program.feed([batchSize, 1], ({ rows }) => values.map((_, at) => value(rows[at])));
    };
    const error = program.apply("Sub", [output, perRow(target)]);
    const shares = perRow((row) => weight(row) / batchSize);
    const weighted = program.times(error, shares);
    const loss = program.apply("ReduceSum", [program.times(weighted, error)]);
    // A product with ones sums over the rows several times faster than ReduceSum does.
    const ones = program.constant(FLOAT, [1, batchSize], new Float32Array(batchSize).fill(1));

    let slope = program.times(weighted, program.scalar(2));
    for (const [depth, { layer, sources, matrices, rectified, mask }] of [...steps.entries()].reverse()) {
      if (mask) slope = program.times(slope, mask);
      const delta = rectified ? program.times(slope, isPositive(program, rectified)) : slope;
      program.store(program.apply("Gemm", [ones, delta]), layer.bias.gradient);
      for (const [at, { name, byFeature }] of sources.entries()) {
        program.store(program.apply("Gemm", [name, delta], { transA: !byFeature }), layer.matrices[at].gradient);
        const factors = byFeature ? [matrices[at], delta] : [delta, matrices[at]];
        const { gradient } = this.#inputs[at];
        if (depth > 0) slope = program.apply("Gemm", factors, { transB: true });
        else if (gradient) program.store(program.apply("Gemm", factors, { transB: true }), gradient);
      }
    }
    return program.compile(loss);
  }

  #forward(program: Program, dropout: number) {
    const { batchSize, hidden } = this.#settings;
    let next = this.#inputs.map(({ width, byFeature, output }) => ({
      name: program.feed(byFeature ? [width, batchSize] : [batchSize, width], () => output),
      byFeature,
    }));
    const steps = this.#layers.map((layer, depth) => {
      const sources = next;
      const matrices = layer.matrices.map((matrix) => program.weights(matrix, layer.width));
      const sum = sources.reduce(
        (sum, { name, byFeature }, at) => program.apply("Gemm", [name, matrices[at], sum], { transA: byFeature }),
        program.weights(layer.bias, layer.width),
      );
      const rectified = depth < hidden.length && program.apply("Relu", [sum]);
      const mask = rectified && dropout > 0 && this.#feedMask(program, layer.width);
      next = [{ name: mask ? program.times(rectified, mask) : rectified || sum, byFeature: false }];
      return { layer, sources, matrices, rectified, mask };
    });
    return { output: next[0].name, steps };
  }

  #feedMask(program: Program, width: number): string {
    const { kernel } = this.#parameters;
    const { batchSize, dropout } = this.#settings;
    const mask = kernel.allocate(Float32Array, batchSize * width);
    return program.feed([batchSize, width], ({ noise }) => {
      kernel.exports.dropoutMask(mask.byteOffset, mask.length, dropout, noise?.uint32() ?? 0);
      return mask;
    });
  }
}

/** 1 or 0. Unlike Sign, these operators use SIMD. */
function isPositive(program: Program, value: string): string {
  return program.apply("Clip", [program.times(value, program.scalar(1e30)), program.scalar(0), program.scalar(1)]);
}
