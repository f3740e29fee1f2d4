// The engine beside DVC, Turborepo, Wireit, Task and Make, at two jobs. "Infinity" means over the cap.
import { execFileSync } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  cpSync,
  existsSync,
  openSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { DAG, type Step, write } from "../engine/runners.ts";
import { type RunnerName, start, stop, timeCommand, Workload } from "../engine/workload.ts";
import { type Comparison, type Measurement, type Suite, timed, workFolder } from "../measure.ts";

const CAP_SECONDS = Number(process.env.DAG_BENCH_CAP ?? 15);
const GIBIBYTE = 2 ** 30;
const EVERY_PEER: RunnerName[] = ["DVC", "Turborepo", "Wireit", "Task", "Make (no hashing)"];
/** Task and Make keep no copy of a result. */
const STORING_PEERS: RunnerName[] = ["DVC", "Turborepo", "Wireit"];
/** DAG_BENCH_PEERS=Task,Wireit leaves out the others. */
const isChosen = (name: string) => process.env.DAG_BENCH_PEERS?.split(",").includes(name.split(" ")[0]) ?? true;

const nodeAlone = { "(Node's start)": () => timeCommand([process.execPath, "-e", ""], ".") };

function copies(count: number): Step[] {
  return Array.from({ length: count }, (_, index) => ({
    name: `t${index}`,
    input: `in/${index}`,
    output: `out/${index}`,
  }));
}

const alreadyBuilt = new Set<string>();

async function buildOnce(workload: Workload): Promise<void> {
  if (alreadyBuilt.has(workload.folder)) return;
  // The first build of 1,000 tasks takes Turborepo minutes; later benchmark runs find it done.
  if (workload.steps.length > 100) workload.runner.prime?.(workload.folder, workload.steps);
  await workload.build();
  alreadyBuilt.add(workload.folder);
}

/** A peer that takes long, or passes the cap, is timed only once. */
async function contest(
  peers: RunnerName[],
  prepare: (name: RunnerName) => Promise<() => Promise<Measurement>>,
  repeats = 3,
): Promise<Comparison> {
  const contenders: Comparison["peers"] = {};
  for (const name of peers.filter(isChosen)) {
    const measure = await prepare(name);
    let last: Measurement | undefined;
    contenders[name] = async () => {
      if (!last || last.seconds < CAP_SECONDS / 3) last = await measure();
      return last;
    };
  }
  return { ours: await prepare("dag"), peers: contenders, repeats };
}

function afterBuild(count: number, peers: RunnerName[], change: (workload: Workload) => void, repeats = 3) {
  return contest(
    peers,
    async (name) => {
      const workload = new Workload(name, `${count}-tasks`, copies(count));
      await buildOnce(workload);
      return async () => {
        change(workload);
        const measurement = await workload.checkedBuild(CAP_SECONDS);
        if (!Number.isFinite(measurement.seconds)) putOutputsBack(workload);
        return measurement;
      };
    },
    repeats,
  );
}

/** Spares a peer that was cut short a long repair in the next case. */
function putOutputsBack(workload: Workload): void {
  for (const { input, output } of workload.steps) cpSync(join(workload.folder, input), join(workload.folder, output));
}

function largeWorkload(name: RunnerName): Workload {
  const workload = new Workload(name, "large", [{ name: "copy", input: "in/large", output: "out/large" }]);
  const input = join(workload.folder, "in/large");
  if (statSync(input).size !== GIBIBYTE) {
    workload.write("in/large", "");
    for (let written = 0; written < GIBIBYTE; written += 2 ** 26) appendFileSync(input, randomBytes(2 ** 26));
  }
  return workload;
}

/** The peak memory, in MB, is that of dag's own process. */
async function timeWithMemory(folder: string): Promise<Measurement> {
  write(
    folder,
    "report.cjs",
    'process.on("exit", () => require("fs").writeFileSync("memory", "" + process.resourceUsage().maxRSS))',
  );
  const { seconds } = await timeCommand([DAG[0], "-r", "./report.cjs", DAG[1], "run", "-j", "2"], folder);
  return { seconds, quality: Number(readFileSync(join(folder, "memory"))) / 1000 };
}

/** Linear growth shows as a ratio of 0.1× or more for a tenth of the size. */
async function growth(size: number, prepare: (size: number) => Promise<() => Promise<Measurement>>, repeats: number) {
  return {
    ours: await prepare(size),
    peers: { "dag, a tenth the size": await prepare(size / 10) },
    quality: "peak MB",
    repeats,
  };
}

function manyFiles(count: number): string {
  const folder = workFolder(`engine/${count}-files`);
  const pathOf = (index: number) => `data/${index % 100}/${index}`;
  if (!existsSync(join(folder, pathOf(count - 1))))
    for (let index = 0; index < count; index++) write(folder, pathOf(index), `${index}`);
  write(folder, "pipeline.yaml", "tasks: { count: { inputs: data, outputs: out/count, run: ls data > out/count } }");
  return folder;
}

const suite: Suite = {
  async "nothing to do, 30 tasks"() {
    const comparison = await afterBuild(30, EVERY_PEER, () => {}, 7);
    return { ...comparison, peers: { ...comparison.peers, ...nodeAlone } };
  },

  async "nothing to do, the retweet pipeline"() {
    const [folder, root] = [workFolder("engine/retweets"), fileURLToPath(new URL("../..", import.meta.url))];
    for (const name of ["pipeline.yaml", "tasks"]) cpSync(join(root, name), join(folder, name), { recursive: true });
    write(folder, "package.json", '{ "type": "module" }');
    if (!existsSync(join(folder, "node_modules")))
      symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
    const ours = () => timeCommand([...DAG, "run", "submission", "-j", "2"], folder);
    await ours();
    return { ours, peers: nodeAlone, repeats: 7 };
  },

  async "nothing to do, a 1 GiB input"() {
    const comparison = await contest(EVERY_PEER, async (name) => {
      const workload = largeWorkload(name);
      await buildOnce(workload);
      return () => workload.build(CAP_SECONDS);
    });
    return { ...comparison, peers: { ...comparison.peers, ...nodeAlone } };
  },

  "nothing to do, 1,000 tasks": () => afterBuild(1000, EVERY_PEER, () => {}),

  "one leaf changed, 1,000 tasks": () =>
    afterBuild(1000, EVERY_PEER, (workload) => workload.write("in/999", randomUUID())),

  "restore 1,000 deleted outputs": () => afterBuild(1000, STORING_PEERS, (workload) => workload.remove(["out"])),

  "cold, 1,000 tiny tasks, results stored": () =>
    contest([...STORING_PEERS, "Make (no hashing)"], async (name) => {
      const workload = new Workload(name, "cold", copies(1000));
      return () => {
        workload.remove(["out", ...workload.runner.state]);
        return workload.checkedBuild(CAP_SECONDS);
      };
    }),

  "rerun with 1 GiB in and out, result stored": () =>
    contest(STORING_PEERS, async (name) => {
      const workload = largeWorkload(name);
      await buildOnce(workload);
      // Each repeat stores another gibibyte.
      process.once("exit", () => workload.remove(["out", ...workload.runner.state]));
      return async () => {
        const input = openSync(join(workload.folder, "in/large"), "r+");
        writeSync(input, randomUUID());
        closeSync(input);
        execFileSync("sync");
        return workload.build(CAP_SECONDS);
      };
    }),

  "watch, from a save to the output": () =>
    contest(
      ["Wireit"],
      async (name) => {
        const workload = new Workload(name, "30-tasks", copies(30));
        const save = async () => {
          const text = randomUUID();
          workload.write("in/29", text);
          for (const deadline = Date.now() + 1000 * CAP_SECONDS; workload.read("out/29") !== text; await sleep(1)) {
            if (Date.now() > deadline) throw new Error(`${name} missed a save`);
          }
        };
        return async () => {
          const watcher = start(workload.runner.watch?.() ?? [], workload.folder);
          try {
            await save();
            const times: number[] = [];
            for (let round = 0; round < 5; round++) {
              await sleep(round === 0 ? 1500 : 500);
              times.push((await timed(save)).seconds);
            }
            await sleep(300);
            return { seconds: times.sort((a, b) => a - b)[2] };
          } finally {
            stop(watcher);
          }
        };
      },
      1,
    ),

  "growth: cold, 10,000 tasks": () =>
    growth(
      10_000,
      async (count) => {
        const workload = new Workload("dag", `${count}-growth`, copies(count));
        workload.remove(["out", "cache"]);
        return () => timeWithMemory(workload.folder);
      },
      1,
    ),

  "growth: nothing to do, 10,000 tasks": () =>
    growth(
      10_000,
      async (count) => {
        const workload = new Workload("dag", `${count}-growth`, copies(count));
        await workload.build();
        return () => timeWithMemory(workload.folder);
      },
      3,
    ),

  "growth: one file changed in a folder of 100,000": () =>
    growth(
      100_000,
      async (count) => {
        const folder = manyFiles(count);
        await timeWithMemory(folder);
        return () => {
          write(folder, "data/0/0", randomUUID());
          return timeWithMemory(folder);
        };
      },
      1,
    ),
};

export default suite;
