// An ONNX graph that runs on a batch: where its inputs come from, and where its gradients go.
import type { Tensor } from "onnxruntime-node";
import { type Batch, weightsFor } from "./layer.ts";
import { FLOAT, Graph, openSession, runtime } from "./onnx.ts";
import type { Parameter } from "./parameters.ts";

/** Runs a compiled program, and returns its result. */
export type Pass = (batch: Batch) => Promise<Float32Array>;

export class Program extends Graph {
  readonly #gradients = new Map<string, Float32Array>();
  readonly #feeds: { name: string; tensor: Tensor; read: (batch: Batch) => Float32Array }[] = [];

  feed(dims: [number, number], read: (batch: Batch) => Float32Array): string {
    const name = this.input(`input${this.#feeds.length}`);
    // onnxruntime cannot read the kernels' shared memory, so every input has a copy.
    this.#feeds.push({ name, read, tensor: new runtime.Tensor(new Float32Array(dims[0] * dims[1]), dims) });
    return name;
  }

  weights(parameter: Parameter, width: number): string {
    return this.feed([parameter.values.length / width, width], (batch) => weightsFor(batch, parameter));
  }

  scalar(value: number): string {
    return this.constant(FLOAT, [], Float32Array.of(value));
  }

  times(left: string, right: string): string {
    return this.apply("Mul", [left, right]);
  }

  /** Each run copies the value `name` into `gradient`. */
  store(name: string, gradient: Float32Array): void {
    this.#gradients.set(name, gradient);
  }

  /** The rounding of matrix products may depend on `threads`. */
  async compile(result: string, threads = 1): Promise<Pass> {
    const session = await openSession(this.encode([result, ...this.#gradients.keys()]), threads);
    const tensors = Object.fromEntries(this.#feeds.map(({ name, tensor }) => [name, tensor]));
    return async (batch) => {
      for (const { tensor, read } of this.#feeds) (tensor.data as Float32Array).set(read(batch));
      const outputs = await session.run(tensors);
      for (const [name, gradient] of this.#gradients) gradient.set(outputs[name].data as Float32Array);
      return outputs[result].data as Float32Array;
    };
  }
}
