// Scratch projects for the tests of loading, scanning and starting tasks.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { loadPipeline } from "../../src/dag/load/load.ts";

export function write(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

export function folder(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "dag test-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  write(root, files);
  return root;
}

/** Lookups are written `@{ name }@` here, since `${{` means something else in a template literal. */
export function load(yaml, { files = {}, profiles = [], set = [], root = folder() } = {}) {
  write(root, { ...files, "pipeline.yaml": typeof yaml === "string" ? withLookups(yaml) : yaml });
  const pipeline = loadPipeline({ file: join(root, "pipeline.yaml"), profiles, set });
  return { ...pipeline, task: Object.fromEntries(pipeline.tasks.map((task) => [task.name, task])) };
}

function withLookups(text) {
  return text.replace(/@\{ /g, "${{ ").replace(/ \}@/g, " }}");
}

/** The message with which a pipeline is refused, without its folder. */
export function refusal(yaml, options = {}) {
  const root = folder();
  try {
    load(yaml, { ...options, root });
  } catch (error) {
    if (error.name !== "UsageError") throw error;
    return error.message.replaceAll(`${root}/`, "");
  }
  throw new Error("the pipeline was accepted");
}
