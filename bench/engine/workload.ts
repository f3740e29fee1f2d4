// A runner's own copy of a workload, and the timing of its commands.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Measurement, timed, workFolder } from "../measure.ts";
import { ENVIRONMENT, RUNNERS, type Runner, type Step, write } from "./runners.ts";

export type RunnerName = keyof typeof RUNNERS;

export function start([program, ...args]: string[], cwd: string): ChildProcess {
  // DVC would otherwise keep state beyond the folder.
  const env = { ...ENVIRONMENT, DVC_SITE_CACHE_DIR: join(cwd, ".dvc/tmp/site") };
  return spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", "ignore", "pipe"] });
}

export function stop({ pid }: ChildProcess): void {
  if (pid) process.kill(-pid, "SIGKILL");
}

/** A command still running at `capSeconds` is ended, and its time given as infinite. */
export async function timeCommand(command: string[], cwd: string, capSeconds = 3600): Promise<Measurement> {
  let errors = "";
  const { seconds, result } = await timed(async () => {
    const child = start(command, cwd);
    child.stderr?.on("data", (text) => {
      errors += text;
    });
    const cap = setTimeout(() => stop(child), capSeconds * 1000);
    const [status] = await once(child, "exit");
    clearTimeout(cap);
    return status;
  });
  if (result === 0) return { seconds };
  if (seconds >= capSeconds) return { seconds: Number.POSITIVE_INFINITY };
  throw new Error(`${command.slice(0, 3).join(" ")} failed in ${cwd}:\n${errors}`);
}

export class Workload {
  readonly runner: Runner;
  readonly folder: string;
  readonly steps: Step[];

  /** The folder is kept between benchmark runs, since some peers take minutes over their first build. */
  constructor(name: RunnerName, label: string, steps: Step[]) {
    this.runner = RUNNERS[name];
    this.folder = workFolder(`engine/${label}/${name.split(" ")[0]}`);
    this.steps = steps;
    this.runner.configure(this.folder, steps);
    for (const { input } of steps) {
      if (!existsSync(join(this.folder, input))) this.write(input, `${input}\n`);
    }
    mkdirSync(join(this.folder, "out"), { recursive: true });
  }

  write(path: string, content: string | Buffer): void {
    write(this.folder, path, content);
  }

  read(path: string): string | undefined {
    try {
      return readFileSync(join(this.folder, path), "utf8");
    } catch {
      return undefined;
    }
  }

  remove(paths: string[]): void {
    for (const path of paths) rmSync(join(this.folder, path), { recursive: true, force: true });
    mkdirSync(join(this.folder, "out"), { recursive: true });
  }

  build(capSeconds?: number): Promise<Measurement> {
    return timeCommand(this.runner.command(this.steps), this.folder, capSeconds);
  }

  /** A time counts only if the outputs are right. */
  async checkedBuild(capSeconds?: number): Promise<Measurement> {
    const measurement = await this.build(capSeconds);
    const isRight = ({ input, output }: Step) => this.read(output) === this.read(input);
    if (Number.isFinite(measurement.seconds) && !this.steps.every(isRight))
      throw new Error(`Wrong outputs in ${this.folder}`);
    return measurement;
  }
}
