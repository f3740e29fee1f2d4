// A scratch project, driven through the real command.
import { spawn } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, vi } from "vitest";
import { stringify } from "yaml";

export const DAG = fileURLToPath(new URL("../../bin/dag.js", import.meta.url));

/** A command that says it has got this far, and then waits for `project.open(name)`. */
export const gate = (name) => `echo $$ >> ${name}.reached; until [ -e ${name}.open ]; do sleep 0.05; done`;

export const until = (check) => vi.waitUntil(check, { timeout: 90_000, interval: 25 });

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !fs.existsSync("/proc") || !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export class Project {
  env = {};
  #children = [];

  constructor(pipeline, files = {}) {
    this.base = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "dag-engine-")));
    this.root = join(this.base, "project");
    this.define(pipeline);
    for (const [path, text] of Object.entries(files)) this.write(path, text);
    onTestFinished(async () => {
      for (const { child } of this.#children) child.kill("SIGTERM");
      await Promise.all(this.#children.map(({ end }) => end));
      fs.rmSync(this.base, { recursive: true, force: true });
    });
  }

  define(pipeline) {
    this.write("pipeline.yaml", typeof pipeline === "string" ? pipeline : stringify(pipeline));
  }

  path(path) {
    return join(this.root, path);
  }

  write(path, text) {
    fs.mkdirSync(dirname(this.path(path)), { recursive: true });
    fs.writeFileSync(this.path(path), text);
  }

  read(path) {
    return this.has(path) ? fs.readFileSync(this.path(path), "utf8") : undefined;
  }

  has(path) {
    return fs.existsSync(this.path(path));
  }

  remove(path) {
    fs.rmSync(this.path(path), { recursive: true });
  }

  filesIn(folder) {
    const paths = this.has(folder) ? fs.readdirSync(this.path(folder), { recursive: true }) : [];
    return paths
      .map((path) => join(folder, path))
      .filter((path) => fs.lstatSync(this.path(path)).isFile())
      .sort();
  }

  saved() {
    return this.filesIn("cache/saved").map((path) => this.read(path));
  }

  open(name) {
    this.write(`${name}.open`, "");
  }

  /** The pids of the shells that have come to a gate. */
  arrivals(name) {
    return (this.read(`${name}.reached`) ?? "").split("\n").filter(Boolean).map(Number);
  }

  reached(name, times = 1) {
    return until(() => this.arrivals(name).length >= times);
  }

  spawn(program, args) {
    const env = { ...process.env, FORCE_COLOR: "0", NO_COLOR: "", ...this.env };
    const child = spawn(program, args, { cwd: this.root, env, stdio: ["ignore", "pipe", "pipe"] });
    const running = { child, stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"])
      child[stream].setEncoding("utf8").on("data", (text) => (running[stream] += text));
    running.end = new Promise((resolve) => {
      child.on("close", (status) => resolve({ status, stdout: running.stdout, stderr: running.stderr }));
    });
    this.#children.push(running);
    return running;
  }

  start(...args) {
    return this.spawn(process.execPath, [DAG, ...args]);
  }

  dag(...args) {
    return this.start(...args).end;
  }

  async json(...args) {
    const { status, stdout, stderr } = await this.dag(...args, "--json");
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout);
  }

  /** Runs, and gives the state of each task that was not already up to date. */
  async run(...args) {
    const { tasks } = await this.json("run", ...args);
    return Object.fromEntries(tasks.filter(({ state }) => state !== "current").map(({ name, state }) => [name, state]));
  }
}
