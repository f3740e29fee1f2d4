// onnxruntime-node 1.17.0 ships no types. Its interface is that of its own dependency.
declare module "onnxruntime-node" {
  export * from "onnxruntime-common";
}
