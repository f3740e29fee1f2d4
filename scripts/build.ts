// Builds dist/: the library with its types, and its kernels.
import { execFileSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { globSync } from "tinyglobby";
import { buildKernel } from "../src/ml/runtime/compile.ts";

execFileSync("node_modules/.bin/tsc", ["--project", "tsconfig.build.json"], { stdio: "inherit" });

const kernels = new Set<string>();
for (const source of globSync("src/**/*.as.ts")) {
  // A kernel's build is found by the hash of the source that lies beside its caller.
  cpSync(source, source.replace(/^src/, "dist"));
  if (!source.endsWith(".lib.as.ts")) kernels.add(buildKernel(resolve(source)));
}
for (const built of globSync("dist/kernels/*", { absolute: true })) if (!kernels.has(built)) rmSync(built);
