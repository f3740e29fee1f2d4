// One workload, written out for each task runner in the way that its manual recommends.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { workFolder } from "../measure.ts";
import { peerPrograms } from "../python.ts";

/** Steps are independent, and each copies its input to its output. */
export interface Step {
  name: string;
  input: string;
  output: string;
}

export interface Runner {
  /** Writes the runner's own files into a folder. */
  configure(folder: string, steps: Step[]): void;
  /** Leaves a new folder as a first build would, for a runner that takes many minutes over one. */
  prime?(folder: string, steps: Step[]): void;
  command(steps: Step[]): string[];
  watch?: () => string[];
  /** Where it keeps what it knows. */
  state: string[];
}

export const DAG = [process.execPath, fileURLToPath(new URL("../../bin/dag.js", import.meta.url))];

export const ENVIRONMENT = {
  ...process.env,
  DVC_NO_ANALYTICS: "1",
  TURBO_TELEMETRY_DISABLED: "1",
  TURBO_NO_UPDATE_NOTIFIER: "1",
  WIREIT_PARALLEL: "2",
  WIREIT_CACHE: "local",
  WIREIT_LOGGER: "quiet",
  npm_config_update_notifier: "false",
};

export function write(folder: string, path: string, content: string | Buffer): void {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), content);
}

function npmPeer(name: string, version: string): string {
  const folder = workFolder(`runners/${name}-${version}`);
  const modules = join(folder, "node_modules");
  if (!existsSync(join(modules, ".bin", name))) {
    execFileSync("npm", ["install", "--prefix", folder, "--silent", `${name}@${version}`], { stdio: "inherit" });
  }
  return modules;
}

const commandOf = ({ input, output }: Step) => `cat ${input} > ${output}`;
const byName = <Entry>(steps: Step[], entry: (step: Step) => Entry) =>
  Object.fromEntries(steps.map((step) => [step.name, entry(step)]));
const namesOf = (steps: Step[]) => steps.map(({ name }) => name);

export const RUNNERS = {
  dag: {
    configure(folder, steps) {
      const tasks = byName(steps, (step) => ({ inputs: [step.input], outputs: step.output, run: commandOf(step) }));
      write(folder, "pipeline.yaml", stringify({ tasks }));
    },
    command: () => [...DAG, "run", "-j", "2"],
    watch: () => [...DAG, "watch", "-j", "2"],
    state: ["cache"],
  },
  DVC: {
    configure(folder, steps) {
      const stages = byName(steps, (step) => ({ cmd: commandOf(step), deps: [step.input], outs: [step.output] }));
      write(folder, "dvc.yaml", stringify({ stages }));
      write(folder, ".dvc/config", "[core]\nno_scm = True\nanalytics = false\ncheck_update = false\n");
    },
    prime(folder, steps) {
      if (existsSync(join(folder, "dvc.lock"))) return;
      const stages = byName(steps, (step) => {
        const bytes = readFileSync(join(folder, step.input));
        const md5 = createHash("md5").update(bytes).digest("hex");
        const stored = `.dvc/cache/files/md5/${md5.slice(0, 2)}/${md5.slice(2)}`;
        for (const path of [step.output, stored]) write(folder, path, bytes);
        chmodSync(join(folder, stored), 0o444);
        const entry = (path: string) => [{ path, hash: "md5", md5, size: bytes.length }];
        return { cmd: commandOf(step), deps: entry(step.input), outs: entry(step.output) };
      });
      write(folder, "dvc.lock", stringify({ schema: "2.0", stages }));
    },
    command: () => [join(peerPrograms("runners"), "dvc"), "repro", "--quiet"],
    state: [".dvc/cache", ".dvc/tmp", "dvc.lock"],
  },
  Turborepo: {
    configure(folder, steps) {
      const manifest = { name: "bench", packageManager: "npm@10.8.2", scripts: byName(steps, commandOf) };
      const tasks = byName(steps, ({ input, output }) => ({ inputs: [input], outputs: [output] }));
      write(folder, "package.json", JSON.stringify(manifest));
      write(folder, "package-lock.json", JSON.stringify({ name: "bench", lockfileVersion: 3, packages: { "": {} } }));
      write(folder, "turbo.json", JSON.stringify({ tasks }));
    },
    command: (steps) => {
      const turbo = join(npmPeer("turbo", "2.11.13"), ".bin/turbo");
      return [turbo, "run", ...namesOf(steps), "--concurrency=2", "--output-logs=none", "--cache=local:rw"];
    },
    state: [".turbo"],
  },
  Wireit: {
    configure(folder, steps) {
      const own = byName(steps, (step) => ({ command: commandOf(step), files: [step.input], output: [step.output] }));
      const scripts = { all: "wireit", ...byName(steps, () => "wireit") };
      const wireit = { all: { dependencies: namesOf(steps) }, ...own };
      write(folder, "package.json", JSON.stringify({ scripts, wireit }));
    },
    // What `npm run all` would start, without the time that npm itself takes.
    command: () => wireitCommand(),
    watch: () => wireitCommand("npm_config_watch=true"),
    state: [".wireit"],
  },
  Task: {
    configure(folder, steps) {
      const own = byName(steps, (step) => ({
        cmds: [commandOf(step)],
        sources: [step.input],
        generates: [step.output],
      }));
      write(folder, "Taskfile.yml", stringify({ version: "3", tasks: { default: { deps: namesOf(steps) }, ...own } }));
    },
    command: () => [join(peerPrograms("runners"), "task"), "--silent", "--concurrency", "2"],
    state: [".task"],
  },
  "Make (no hashing)": {
    configure(folder, steps) {
      const rules = steps.map((step) => `${step.output}: ${step.input}\n\t${commandOf(step)}\n`);
      write(folder, "Makefile", [`all: ${steps.map(({ output }) => output).join(" ")}\n`, ...rules].join(""));
    },
    command: () => ["make", "--silent", "-j", "2"],
    state: [],
  },
} satisfies Record<string, Runner>;

function wireitCommand(...settings: string[]): string[] {
  const asFromNpm = 'npm_lifecycle_event=all npm_config_user_agent=npm/10.8.2 npm_package_json="$PWD/package.json"';
  return [
    "sh",
    "-c",
    `${asFromNpm} ${settings.join(" ")} exec "$0"`,
    join(npmPeer("wireit", "0.14.13"), ".bin/wireit"),
  ];
}
