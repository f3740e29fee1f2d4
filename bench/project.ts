// Fresh copies of the bundled pipelines, run through the real command on two cores.
import { execFile } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { workFolder } from "./measure.ts";

const run = promisify(execFile);
const checkout = fileURLToPath(new URL("../", import.meta.url));

/** `source` is the folder of a pipeline in the checkout. The copy has an empty cache. */
export function freshProject(name: string, source = "."): string {
  const project = workFolder(name);
  rmSync(project, { recursive: true });
  for (const part of ["pipeline.yaml", "tasks"])
    cpSync(join(checkout, source, part), join(project, part), { recursive: true });
  return project;
}

export function dag(project: string, ...args: string[]) {
  return run(process.execPath, [join(checkout, "bin/dag.js"), ...args, "-j", "2"], {
    cwd: project,
    maxBuffer: 2 ** 28,
  });
}

async function familyMemory(root: number): Promise<number> {
  const { stdout } = await run("ps", ["-A", "-o", "pid=,ppid=,rss="]);
  const processes = stdout.split("\n").map((line) => line.trim().split(/\s+/).map(Number));
  const family = new Set([root]);
  for (const member of family) for (const [pid, parent] of processes) if (parent === member) family.add(pid);
  return (processes.reduce((sum, [pid, , kibibytes]) => sum + (family.has(pid) ? kibibytes : 0), 0) * 1024) / 1e9;
}

/** The most GB that a command and all that it started held together, looking twice a second until it ends. */
export async function peakMemory(running: ReturnType<typeof dag>): Promise<number> {
  let peak = 0;
  const sampling = setInterval(async () => {
    const memory = await familyMemory(running.child.pid as number);
    peak = Math.max(peak, memory);
  }, 500);
  await running.finally(() => clearInterval(sampling));
  return peak;
}
