// Follows the README as a newcomer would, running the commands and saving the code that it shows.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { copyWorkingTree, run, userEnvironment } from "./shell.ts";

const readme = readFileSync("README.md", "utf8");
const blocks = (language) =>
  [...readme.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, text]) => text);

test("the README leads from a clone to a feature of one's own", async () => {
  const scratch = mkdtempSync(join(tmpdir(), "dag-readme-"));
  onTestFinished(() => rmSync(scratch, { recursive: true, force: true }));
  const [clone, study] = [join(scratch, "dag"), join(scratch, "study")];
  const [start, ownProject, watch, ...others] = blocks("sh");
  expect(others).toEqual([]);

  copyWorkingTree(clone);
  // To save minutes: kernels that are already built, and a smaller run of every part.
  cpSync("dist/kernels", join(clone, "dist/kernels"), { recursive: true });
  writeFileSync(
    join(clone, "params.local.yaml"),
    "sample: { tweets: 2000 }\ntrees: { folds: [0] }\nnets: { folds: [0] }\n",
  );
  // CI runs `npm test` itself.
  const output = run(clone, ["bash", "-ec", start.replace(/^npm test.*$/m, "")]);
  expect(output).toMatch(/holdout\.msle.*generated sample/s);
  expect(existsSync(join(clone, "out/features/bert-svd.parquet"))).toBe(true);

  run(clone, ["bash", "-ec", ownProject]);
  expect(readFileSync(join(study, "out/report.html"), "utf8")).toContain("leafwise.leaves");

  const watching = spawn("bash", ["-c", watch], { cwd: study, env: userEnvironment(), detached: true });
  let said = "";
  for (const stream of [watching.stdout, watching.stderr]) stream.on("data", (text) => (said += text));
  const says = (pattern) => vi.waitFor(() => expect(said).toMatch(pattern), { timeout: 180_000 });
  try {
    await says(/Watching/);
    writeFileSync(join(study, "tasks/features/night.ts"), blocks("ts")[0]);
    const pipeline = readFileSync(join(study, "pipeline.yaml"), "utf8");
    const listed = pipeline.replace(/(feature-tables:\n.*?needs:\n)/s, "$1      - night\n");
    writeFileSync(join(study, "pipeline.yaml"), listed + blocks("yaml")[0]);
    await says(/done +night.*holdout\.msle +[\d.]+ +[+-][\d.e-]+ from/s);
    expect(said).not.toMatch(/run +(read|user)\b/);
  } finally {
    process.kill(-watching.pid, "SIGINT");
    await once(watching, "close");
  }
});
