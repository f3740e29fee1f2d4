// Checkouts that share a remote, and what must hold for any kind of remote.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Project } from "../engine/project.ts";

const tasks = {
  tree: { inputs: "in.txt", outputs: "out/tree", run: "sh tree.sh" },
  count: { inputs: "out/tree", outputs: "out/count", run: "echo counted; wc -c < out/tree/copy > out/count" },
};

const FILES = {
  "in.txt": "hello\n",
  "tree.sh": "mkdir -p out/tree/empty; cd out/tree; cp ../../in.txt copy; chmod +x copy; ln -s copy link; : > none",
};

export function checkout(settings, env = {}) {
  return Object.assign(new Project({ tasks, ...settings }, FILES), { env: { ...env } });
}

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

export function objectPath(folder, bytes) {
  return join(folder, "v1", "objects", sha256(bytes).slice(0, 2), sha256(bytes).slice(2));
}

/** `folder` is where the remote's files can be seen. */
export async function expectSharingAndHealing(remote, folder, env, afterDamage = () => {}) {
  const [first, second, third] = [1, 2, 3].map(() => checkout({ remote }, env));
  expect(await first.run()).toEqual({ tree: "ran", count: "ran" });

  fs.writeFileSync(objectPath(folder, "hello\n"), "jello\n");
  await afterDamage();
  const { stdout } = await second.dag("run");
  expect(stdout).toMatch(/The shared result of "tree" was refused: the object \w+ is damaged/);
  expect(stdout).toContain("1 ran, 1 restored");
  expect(second.read("out/tree/copy")).toBe("hello\n");

  expect(await third.run()).toEqual({ tree: "restored", count: "restored" });
  expect(third.read("out/tree/link")).toBe("hello\n");
  expect(fs.statSync(third.path("out/tree/copy")).mode & 0o100).toBeTruthy();
  expect(fs.readdirSync(third.path("out/tree")).sort()).toEqual(["copy", "empty", "link", "none"]);
  expect((await third.dag("logs", "count")).stdout).toContain("counted");
}
