// Where a fold's parts lie. Each has a file of its own, so that a fit loads only what it needs.
import { join } from "node:path";

export function foldFiles(folder: string, fold: number) {
  const file = (name: string) => join(folder, String(fold), name);
  return { rows: file("training.bin"), forTrees: file("binned.bin"), validation: file("validation.bin") };
}
