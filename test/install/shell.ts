// Commands as a user's shell would run them.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";

/** A user's shell has neither the checkout's tools nor the variables that npm sets for its scripts. */
export function userEnvironment(path = process.env.PATH) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local)/.test(name));
  const folders = path.split(":").filter((folder) => !folder.includes("node_modules"));
  return { ...Object.fromEntries(inherited), NODE_ENV: undefined, PATH: folders.join(":") };
}

export function run(cwd, command, path) {
  const env = userEnvironment(path);
  const { status, stdout, stderr, error } = spawnSync(command[0], command.slice(1), { cwd, env, encoding: "utf8" });
  if (status !== 0) throw new Error(`${command.join(" ")} failed\n${error ?? stdout + stderr}`);
  return stdout;
}

export function copyWorkingTree(folder) {
  const files = run(".", ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]).split("\0");
  for (const file of files.filter(existsSync)) cpSync(file, join(folder, file));
}
