// Reading and the hand-made features through the real command, from an empty cache, on two cores.
import { execFile } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type Comparison, type Measurement, realData, type Suite, timed, workFolder } from "../measure.ts";
import { python } from "../python.ts";

const run = promisify(execFile);
const checkout = fileURLToPath(new URL("../../", import.meta.url));

/** The resident memory of a process and all that descend from it, in GB. */
async function treeMemory(root: number): Promise<number> {
  const { stdout } = await run("ps", ["-A", "-o", "pid=,ppid=,rss="]);
  const processes = stdout.split("\n").map((line) => line.trim().split(/\s+/).map(Number));
  const family = new Set([root]);
  for (const member of family) for (const [pid, parent] of processes) if (parent === member) family.add(pid);
  return (processes.reduce((sum, [pid, , kibibytes]) => sum + (family.has(pid) ? kibibytes : 0), 0) * 1024) / 1e9;
}

function freshProject(name: string): string {
  const project = workFolder(name);
  rmSync(project, { recursive: true });
  for (const part of ["pipeline.yaml", "tasks"]) cpSync(join(checkout, part), join(project, part), { recursive: true });
  return project;
}

function dag(project: string, target: string, setting: string) {
  const options = ["--profile", "quick", "-j", "2", "--set", setting];
  return run(process.execPath, [join(checkout, "bin/dag.js"), "run", target, ...options], { cwd: project });
}

async function features(data: string, watchMemory = false): Promise<Measurement> {
  const project = freshProject("features");
  const running = dag(project, "features", `data=${data}`);
  let peak = 0;
  const sample = async () => {
    const memory = await treeMemory(running.child.pid as number);
    peak = Math.max(peak, memory);
  };
  const sampling = watchMemory ? setInterval(sample, 500) : undefined;
  const { seconds } = await timed(() => running.finally(() => clearInterval(sampling)));
  rmSync(project, { recursive: true });
  return { seconds, quality: watchMemory ? peak : undefined };
}

function besideYardstick(name: string): Comparison {
  const request = { yardstick: realData("../reference/pipeline.py"), data: realData(`${name}/public_dat`) };
  return {
    ours: () => features(request.data),
    peers: { "pandas yardstick": () => python<Measurement>("trees", "features.py", request) },
  };
}

function generated(tweets: number): Comparison {
  return {
    async ours() {
      const generator = freshProject("features-sample");
      await dag(generator, "sample", `sample.tweets=${tweets}`);
      const measurement = await features(join(generator, "out/sample"), true);
      rmSync(generator, { recursive: true });
      return measurement;
    },
    quality: "peak GB, sampled twice a second:",
    repeats: 1,
  };
}

export default {
  london: () => besideYardstick("london"),
  stocknet: () => besideYardstick("stocknet"),
  "generated-100k": () => generated(100_000),
  "generated-1M": () => generated(1_000_000),
  "generated-10M": () => generated(10_100_000),
} satisfies Suite;
