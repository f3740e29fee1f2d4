// `--executor slurm` on a real Slurm.
import { afterAll, beforeAll, expect, test } from "vitest";
import { gate, isAlive, Project, until } from "../engine/project.ts";
import { Slurm } from "./servers.ts";

const slurm = new Slurm();
beforeAll(() => slurm.start());
afterAll(() => slurm.stop());

const ON_SLURM = ["--executor", "slurm"];
const queued = (format, ...filter) => slurm.call("squeue", "--noheader", `--format=${format}`, ...filter);

function onCluster(pipeline, files) {
  return Object.assign(new Project(pipeline, files), { env: { ...slurm.env } });
}

/** Answers SIGTERM with status 0 and a half-written output, which must not pass for success. */
const held = (name, cpus = 1) => ({
  outputs: `out/${name}`,
  resources: { cpus },
  run: `trap 'exit 0' TERM; echo half > out/${name}; ${gate(name)}; echo whole > out/${name}`,
});

async function startHeld() {
  const project = onCluster({ tasks: { a: held("a") } });
  const running = project.start("run", ...ON_SLURM);
  await project.reached("a");
  return { project, running };
}

async function expectFailure({ project, running }, message) {
  const { status, stderr } = await running.end;
  expect(stderr).toMatch(message);
  expect(status).toBe(1);
  await until(() => !isAlive(project.arrivals("a")[0]));
  expect(project.has("out/a")).toBe(false);
}

test("tasks spread over both nodes with their resources and settings, under the keys of a local run", async () => {
  const big = (name) => ({
    outputs: `out/${name}`,
    resources: { cpus: 2, memory: "300MiB" },
    run: `echo said by ${name}; ${gate(name)}; echo $(printenv SLURMD_NODENAME DAG_CPUS) > out/${name}`,
  });
  const run = "(sort out/a out/b; printenv SLURM_JOB_ID || true) > out/all";
  const project = onCluster({
    slurm: { partition: "short", account: "lab", time: "7", local: ["join"] },
    tasks: { a: big("a"), b: big("b"), join: { inputs: ["out/a", "out/b"], outputs: "out/all", run } },
  });
  project.env.SOME_TOKEN = "not-for-the-disk";
  const running = project.start("run", "-j", "1", ...ON_SLURM);
  await Promise.all([project.reached("a"), project.reached("b")]);
  expect(queued("%j %P %a %l %c %m").split("\n").sort()).toEqual([
    "a short lab 7:00 2 300M",
    "b short lab 7:00 2 300M",
  ]);
  expect(project.filesIn("cache").filter((path) => project.read(path)?.includes("not-for-the-disk"))).toEqual([]);
  project.open("a");
  project.open("b");
  expect(await running.end).toMatchObject({ status: 0 });
  expect(project.read("out/all")).toBe("n1 2\nn2 2\n");
  expect((await project.dag("logs", "a")).stdout).toContain("said by a");
  expect(await project.run()).toEqual({});
});

test("a module's progress and peak memory come back from its node", async () => {
  const module = `import { existsSync, writeFileSync } from "node:fs";
    export default async ({ outputs, progress }) => {
      progress(1, 4);
      while (!existsSync("a.open")) await new Promise((resolve) => setTimeout(resolve, 100));
      writeFileSync(outputs, process.env.SLURM_JOB_NAME);
    };`;
  const project = onCluster({ tasks: { a: { module: "a.ts", outputs: "out/a" } } }, { "a.ts": module });
  const running = project.start("run", "--json", ...ON_SLURM);
  await until(() => running.stderr.includes("a: 25%"));
  project.open("a");
  expect(JSON.parse((await running.end).stdout).tasks[0].peakMemory).toBeGreaterThan(10e6);
  expect(project.read("out/a")).toBe("a");
});

test("after a failure the log is shown, running jobs finish, and pending jobs are withdrawn", async () => {
  const bad = { ...held("bad", 2), run: `${gate("bad")}; echo the cause; exit 3` };
  const late = { ...held("late", 2), inputs: "out/first" };
  const tasks = { a: held("a", 2), first: held("first"), late, bad };
  const project = onCluster({ tasks, slurm: { local: ["first"] } });
  const running = project.start("run", "--json", ...ON_SLURM);
  await Promise.all([project.reached("a"), project.reached("bad")]);
  project.open("first");
  await until(() => queued("%j", "--states=PENDING") === "late");
  // Or it would take the node that the failure frees.
  slurm.call("scontrol", "hold", queued("%i", "--name=late"));
  project.open("bad");
  await until(() => running.stderr.includes("stopped  late"));
  project.open("a");
  const { status, stdout, stderr } = await running.end;
  expect(status).toBe(1);
  expect(stderr).toMatch(/bad exited with status 3 \(Slurm job \d+ on n\d\)\n.*the cause/);
  const states = Object.fromEntries(JSON.parse(stdout).tasks.map(({ name, state }) => [name, state]));
  expect(states).toMatchObject({ a: "ran", bad: "failed", late: "stopped" });
});

test("Ctrl-C cancels running and pending jobs", async () => {
  const project = onCluster({ tasks: { a: held("a", 2), b: held("b", 2), c: held("c", 2) } });
  const running = project.start("run", ...ON_SLURM);
  const arrivals = () => ["a", "b", "c"].flatMap((name) => project.arrivals(name));
  await until(() => arrivals().length === 2 && queued("%T", "--states=PENDING"));
  running.child.kill("SIGINT");
  expect((await running.end).status).toBe(130);
  expect(queued("%i")).toBe("");
  expect(arrivals().filter(isAlive)).toEqual([]);
  expect(project.filesIn("out")).toEqual([]);
});

test("the run after kill -9 first ends the job that survived", async () => {
  const { project, running } = await startHeld();
  running.child.kill("SIGKILL");
  await running.end;
  const next = project.start("run");
  await project.reached("a", 2);
  expect(queued("%i")).toBe("");
  expect(isAlive(project.arrivals("a")[0])).toBe(false);
  project.open("a");
  expect((await next.end).status).toBe(0);
  expect(project.read("out/a")).toBe("whole\n");
});

test("a job cancelled from outside fails", async () => {
  const started = await startHeld();
  slurm.call("scancel", queued("%i"));
  await expectFailure(started, /a was cancelled \(Slurm job \d+ on n\d\)/);
});

test("a job cancelled before it ever ran fails", async () => {
  slurm.call("scontrol", "update", "PartitionName=short", "State=DOWN");
  const project = onCluster({ slurm: { partition: "short" }, tasks: { a: held("a") } });
  const running = project.start("run", ...ON_SLURM);
  await until(() => running.stdout.includes("PartitionDown"));
  slurm.call("scancel", queued("%i"));
  slurm.call("scontrol", "update", "PartitionName=short", "State=UP");
  expect(await running.end).toMatchObject({ status: 1, stderr: expect.stringContaining("a was cancelled") });
});

test("a job that Slurm refuses, or would never start, fails", async () => {
  const attempt = async (settings, resources) => {
    const project = onCluster({ slurm: settings, tasks: { a: { run: "true", resources } } });
    const { status, stderr } = await project.dag("run", ...ON_SLURM);
    expect(status).toBe(1);
    return stderr;
  };
  expect(await attempt({ partition: "nowhere" }, {})).toMatch(/could not be submitted.*invalid partition/);
  expect(await attempt({}, { memory: "64GB" })).toMatch(/could not be submitted.*Memory/);
  expect(await attempt({}, { gpus: 1 })).toMatch(/could not be submitted.*gres/);
  expect(await attempt({ partition: "short", time: "60" }, {})).toMatch(/can never start.*PartitionTimeLimit/);
  expect(queued("%i")).toBe("");
});

test("a job that reaches its time limit fails", async () => {
  const started = await startHeld();
  // Slurm's shortest limit is a minute, so the end is brought forward instead.
  slurm.call("scontrol", "update", `JobId=${queued("%i")}`, "EndTime=now+2");
  await expectFailure(started, /a reached its time limit/);
});

test("a job that loses its node fails, and is not started again", async () => {
  const started = await startHeld();
  slurm.call("scontrol", "update", `NodeName=${queued("%N")}`, "State=DOWN", "Reason=test");
  await expectFailure(started, /a lost its node/);
  expect(started.project.arrivals("a")).toHaveLength(1);
});
