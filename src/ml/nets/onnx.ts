// Writes ONNX graphs and opens them in onnxruntime.
import type { onnx as Onnx } from "onnx-proto";
import proto from "onnx-proto";
import type { InferenceSession } from "onnxruntime-node";

export const { ModelProto, TensorProto, AttributeProto } = proto.onnx;
export const { FLOAT, INT8, UINT8, INT32, INT64 } = TensorProto.DataType;

// Recent releases read this as they load.
process.env.ORT_DISABLE_TELEMETRY ??= "1";
export const runtime: typeof import("onnxruntime-node") = await import("onnxruntime-node");

type Attributes = Record<string, number | boolean | number[]>;

function attribute([name, value]: [string, Attributes[string]]): Onnx.IAttributeProto {
  const { INT, INTS } = AttributeProto.AttributeType;
  return Array.isArray(value) ? { name, type: INTS, ints: value } : { name, type: INT, i: Number(value) };
}

/** Values are referred to by name; every method that makes one returns its name. */
export class Graph {
  readonly node: Onnx.INodeProto[] = [];
  readonly initializer: Onnx.ITensorProto[] = [];
  readonly #inputs: Onnx.IValueInfoProto[] = [];
  readonly #prefix: string;

  /** `prefix` sets the made-up names apart from those of a graph that this one is added to. */
  constructor(prefix = "") {
    this.#prefix = prefix;
  }

  input(name: string, elemType = FLOAT): string {
    this.#inputs.push({ name, type: { tensorType: { elemType } } });
    return name;
  }

  constant(dataType: number, dims: number[], values: ArrayBufferView): string {
    const name = `${this.#prefix}constant${this.initializer.length}`;
    const rawData = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    this.initializer.push({ name, dataType, dims, rawData });
    return name;
  }

  /** An operator from outside the standard is written `domain:Name`. */
  apply(
    operator: string,
    input: string[],
    attributes: Attributes = {},
    name = `${this.#prefix}value${this.node.length}`,
  ): string {
    const [opType, domain] = operator.split(":").reverse();
    this.node.push({ opType, domain, input, output: [name], attribute: Object.entries(attributes).map(attribute) });
    return name;
  }

  encode(outputs: string[]): Uint8Array {
    const output = outputs.map((name) => ({ name, type: { tensorType: { elemType: FLOAT } } }));
    const graph = { name: "net", node: this.node, initializer: this.initializer, input: this.#inputs, output };
    return ModelProto.encode({ irVersion: 7, opsetImport: [{ version: 12 }], graph }).finish();
  }
}

export function openSession(model: Uint8Array | string, threads = 1): Promise<InferenceSession> {
  const options = { intraOpNumThreads: threads, interOpNumThreads: 1, logSeverityLevel: 3 } as const;
  return runtime.InferenceSession.create(model as Uint8Array, options);
}
