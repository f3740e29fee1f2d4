// A fresh copy of the popular-post example, run through the real command.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { workFolder } from "../measure.ts";

const inRepository = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** In bytes, of a process and all that it started. */
function residentMemory(root: number): number {
  const listing = execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss="], { encoding: "utf8" });
  const processes = listing
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/).map(Number));
  const below = (id: number): number =>
    processes.reduce(
      (sum, [pid, parent, kibibytes]) => sum + (pid === id ? 1024 * kibibytes : parent === id ? below(pid) : 0),
      0,
    );
  return below(root);
}

export class Project {
  readonly folder: string;

  constructor(name: string) {
    this.folder = workFolder(`posts-${name}`);
    rmSync(this.folder, { recursive: true });
    for (const part of ["pipeline.yaml", "tasks"]) {
      cpSync(inRepository(`examples/popular-posts/${part}`), join(this.folder, part), { recursive: true });
    }
  }

  run(target: string, params: Record<string, unknown>) {
    const settings = Object.entries(params).flatMap(([key, value]) => [
      "--set",
      `${key}=${Array.isArray(value) ? `[${value}]` : value}`,
    ]);
    const command = [inRepository("bin/dag.js"), "run", target, "-j", "2", ...settings];
    return promisify(execFile)(process.execPath, command, { cwd: this.folder });
  }

  /** Returns the most bytes that the run's processes held together, looking four times a second. */
  async peakMemory(target: string, params: Record<string, unknown>): Promise<number> {
    const running = this.run(target, params);
    let peak = 0;
    const watch = setInterval(() => {
      peak = Math.max(peak, residentMemory(running.child.pid ?? Number.NaN));
    }, 250);
    await running.finally(() => clearInterval(watch));
    return peak;
  }

  f1(task: "search" | "predict"): number {
    const { best, test } = JSON.parse(readFileSync(join(this.folder, "out", task, "metrics.json"), "utf8"));
    return (best ?? test).f1_score;
  }
}
