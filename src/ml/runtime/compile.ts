// Turns an AssemblyScript file into WASM. Builds are named by their sources' hash, so none can be stale.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const MAX_PAGES = 65536;

const FLAGS = [
  ...["-O3", "--runtime", "stub", "--noAssert", "--use", "abort=", "--enable", "simd,threads"],
  ...["--importMemory", "--sharedMemory", "--initialMemory", "16", "--maximumMemory", String(MAX_PAGES)],
];
const PACKAGE_ROOT = join(dirname(fileURLToPath(import.meta.url)), "..", "..", "..");

function readSources(file: string, sources = new Map<string, string>()): Map<string, string> {
  if (sources.has(file)) return sources;
  const text = readFileSync(file, "utf8");
  sources.set(file, text);
  for (const [, path] of text.matchAll(/from "(\.[^"]+)"/g)) readSources(join(dirname(file), `${path}.ts`), sources);
  return sources;
}

/** Returns the path of the kernel's build. A published package ships them all and needs no compiler. */
export function buildKernel(file: string): string {
  const hash = createHash("sha256").update(JSON.stringify([FLAGS, ...readSources(file).values()]));
  const built = join(
    PACKAGE_ROOT,
    "dist",
    "kernels",
    `${basename(file, ".as.ts")}-${hash.digest("hex").slice(0, 16)}.wasm`,
  );
  if (existsSync(built)) return built;

  const compiler = createRequire(import.meta.url).resolve("assemblyscript/bin/asc.js");
  const partial = `${built}.${process.pid}.wasm`;
  mkdirSync(dirname(built), { recursive: true });
  execFileSync(process.execPath, [compiler, basename(file), "--outFile", partial, ...FLAGS], { cwd: dirname(file) });
  renameSync(partial, built);
  return built;
}

const modules = new Map<string, WebAssembly.Module>();

export function compileKernel(source: URL): WebAssembly.Module {
  const module = modules.get(source.href) ?? new WebAssembly.Module(readFileSync(buildKernel(fileURLToPath(source))));
  modules.set(source.href, module);
  return module;
}
