// Runs Python peers. Each set named in peers/NAME.txt gets an environment of its own on first use.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** Returns the folder of the set's programs. */
export function peerPrograms(set: string): string {
  const requirements = fileURLToPath(new URL(`./peers/${set}.txt`, import.meta.url));
  const wanted = readFileSync(requirements, "utf8");
  const folder = join(homedir(), ".cache", "retweet-dag", "peers", set);
  const receipt = join(folder, "installed.txt");
  if (!existsSync(receipt) || readFileSync(receipt, "utf8") !== wanted) {
    execFileSync("python3", ["-m", "venv", folder], { stdio: "inherit" });
    execFileSync(join(folder, "bin", "pip"), ["install", "--quiet", "-r", requirements], { stdio: "inherit" });
    writeFileSync(receipt, wanted);
  }
  return join(folder, "bin");
}

/** Runs peers/SCRIPT with `request` as JSON in its first argument; its last line of output is the JSON reply. */
export function python<Reply>(set: string, script: string, request: unknown): Reply {
  const path = fileURLToPath(new URL(`./peers/${script}`, import.meta.url));
  const output = execFileSync(join(peerPrograms(set), "python"), [path, JSON.stringify(request)], {
    encoding: "utf8",
    maxBuffer: 2 ** 30,
    stdio: ["ignore", "pipe", "inherit"],
  });
  return JSON.parse(output.trimEnd().split("\n").at(-1) ?? "");
}
