// Dense layers and the squared error, forward and backward, as one graph on onnxruntime.
import type { Tensor } from "onnxruntime-node";
import { type Batch, type InputLayer, weightsFor } from "./layer.ts";
import { FLOAT, Graph, openSession, runtime } from "./onnx.ts";
import type { Parameter, Parameters } from "./parameters.ts";

export interface DenseLayer {
  width: number;
  activation?: "Relu" | "Tanh";
  dropout?: number;
}

/** values: [rows × outputs]; weights: [rows]. */
export interface Targets {
  values: Float32Array;
  weights: Float32Array;
}

interface Layer extends DenseLayer {
  /** [source's width × width] for each source: the input layers, or the layer before. */
  matrices: Parameter[];
  bias: Parameter;
  mask?: Float32Array;
}

interface Source {
  name: string;
  byFeature: boolean;
}

/** A graph with where its inputs come from and where its gradients go, by name. */
class Program extends Graph {
  readonly gradients = new Map<string, Float32Array>();
  readonly #feeds: { name: string; tensor: Tensor; read: (batch: Batch) => Float32Array }[] = [];

  feed(dims: [number, number], read: (batch: Batch) => Float32Array): string {
    const name = this.input(`input${this.#feeds.length}`);
    // onnxruntime cannot read the kernels' shared memory, so every input has a copy.
    this.#feeds.push({ name, read, tensor: new runtime.Tensor(new Float32Array(dims[0] * dims[1]), dims) });
    return name;
  }

  async compile(result: string, threads: number): Promise<(batch: Batch) => Promise<Float32Array>> {
    const session = await openSession(this.encode([result, ...this.gradients.keys()]), threads);
    const tensors = Object.fromEntries(this.#feeds.map(({ name, tensor }) => [name, tensor]));
    return async (batch) => {
      for (const { tensor, read } of this.#feeds) (tensor.data as Float32Array).set(read(batch));
      const outputs = await session.run(tensors);
      for (const [name, gradient] of this.gradients) gradient.set(outputs[name].data as Float32Array);
      return outputs[result].data as Float32Array;
    };
  }
}

export class DenseStack {
  readonly #layers: Layer[];
  readonly #parameters: Parameters;
  readonly #inputs: InputLayer[];
  readonly #rows: number;
  readonly #threads: number;

  constructor(parameters: Parameters, inputs: InputLayer[], layers: DenseLayer[], rows: number, threads: number) {
    this.#threads = threads;
    this.#parameters = parameters;
    this.#inputs = inputs;
    this.#rows = rows;
    this.#layers = layers.map((layer, depth) => {
      const sources = depth === 0 ? inputs : [layers[depth - 1]];
      const spread = 1 / Math.sqrt(sources.reduce((sum, { width }) => sum + width, 0));
      return {
        ...layer,
        matrices: sources.map(({ width }) => parameters.addDense(width * layer.width, spread)),
        bias: parameters.addDense(layer.width, 0),
        mask: layer.dropout ? parameters.kernel.allocate(Float32Array, rows * layer.width) : undefined,
      };
    });
  }

  /** Returns a function that gives the output of the first `depth` layers: [rows × width]. */
  compilePrediction(depth: number): Promise<(batch: Batch) => Promise<Float32Array>> {
    const program = new Program();
    return program.compile(this.#forward(program, false)[depth - 1].output, this.#threads);
  }

  /** Returns a function that gives a batch's mean weighted squared error, and sets its gradients. */
  async compileTraining(targets: Targets): Promise<(batch: Batch) => Promise<number>> {
    const program = new Program();
    const passes = this.#forward(program, true);
    const { output, layer: last } = passes[passes.length - 1];
    const cells = this.#rows * last.width;
    const error = program.apply("Sub", [output, program.feed([this.#rows, last.width], () => targets.values)]);
    const shares = program.feed([this.#rows, 1], () => targets.weights.map((weight) => (2 * weight) / cells));
    let slope = program.apply("Mul", [error, shares]);
    const twiceLoss = program.apply("ReduceSum", [program.apply("Mul", [slope, error])]);
    // A product with ones sums over the rows several times faster than ReduceSum does.
    const ones = program.constant(FLOAT, [1, this.#rows], new Float32Array(this.#rows).fill(1));

    for (const [depth, { layer, sources, matrices, activated, mask }] of [...passes.entries()].reverse()) {
      if (mask) slope = program.apply("Mul", [slope, mask]);
      if (layer.activation) slope = throughActivation(program, layer.activation, activated, slope);
      const delta = slope;
      program.gradients.set(program.apply("Gemm", [ones, delta]), layer.bias.gradient);
      sources.forEach(({ name, byFeature }, at) => {
        program.gradients.set(
          program.apply("Gemm", [name, delta], { transA: !byFeature }),
          layer.matrices[at].gradient,
        );
        const toSource = () =>
          program.apply("Gemm", byFeature ? [matrices[at], delta] : [delta, matrices[at]], { transB: true });
        const { gradient } = this.#inputs[at];
        if (depth > 0) slope = toSource();
        else if (gradient) program.gradients.set(toSource(), gradient);
      });
    }
    const run = await program.compile(twiceLoss, this.#threads);
    return async (batch) => (await run(batch))[0] / 2;
  }

  #forward(program: Program, training: boolean) {
    const rows = this.#rows;
    let next: Source[] = this.#inputs.map(({ width, byFeature, output }) => ({
      name: program.feed(byFeature ? [width, rows] : [rows, width], () => output),
      byFeature,
    }));
    return this.#layers.map((layer) => {
      const { width, activation, dropout = 0, mask: maskValues } = layer;
      const feedWeights = (parameter: Parameter) =>
        program.feed([parameter.values.length / width, width], (batch) => weightsFor(batch, parameter));
      const sources = next;
      const matrices = layer.matrices.map(feedWeights);
      const sum = sources.reduce(
        (sum, { name, byFeature }, at) => program.apply("Gemm", [name, matrices[at], sum], { transA: byFeature }),
        feedWeights(layer.bias),
      );
      const activated = activation ? program.apply(activation, [sum]) : sum;
      let mask: string | undefined;
      if (training && maskValues) {
        const { dropoutMask } = this.#parameters.kernel.exports;
        mask = program.feed([rows, width], ({ noise }) => {
          dropoutMask(maskValues.byteOffset, maskValues.length, dropout, noise?.uint32() ?? 0);
          return maskValues;
        });
      }
      const output = mask ? program.apply("Mul", [activated, mask]) : activated;
      next = [{ name: output, byFeature: false }];
      return { layer, sources, matrices, activated, mask, output };
    });
  }
}

/** Both derivatives follow from the activation's output: 1 where it is positive, and 1 - output². */
function throughActivation(graph: Graph, activation: "Relu" | "Tanh", output: string, slope: string): string {
  const times = (left: string, right: string) => graph.apply("Mul", [left, right]);
  if (activation === "Tanh") return graph.apply("Sub", [slope, times(slope, times(output, output))]);
  // Unlike Sign and Greater, these operators use SIMD.
  const [zero, one, huge] = [0, 1, 1e30].map((value) => graph.constant(FLOAT, [], Float32Array.of(value)));
  return times(slope, graph.apply("Clip", [times(output, huge), zero, one]));
}
