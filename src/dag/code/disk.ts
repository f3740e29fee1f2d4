// Remembered answers about the file system, since most tasks share most of their code.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { splitGlob } from "../load/paths.ts";

export interface Manifest {
  name?: string;
  version?: string;
  main?: string;
  exports?: unknown;
  imports?: unknown;
}

/** Calls `compute` once for each key. */
function remembered<Result>(compute: (key: string) => Result): (key: string) => Result {
  const results = new Map<string, Result>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as Result;
  };
}

/** A word of a command can be anything: too long for a path, or below a file. */
function orAbsent<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export class Disk {
  readonly #stat = remembered((path) => orAbsent(() => statSync(path, { throwIfNoEntry: false })));
  readonly real = remembered((path) => orAbsent(() => realpathSync.native(path)) ?? path);

  readonly manifest = remembered((folder): Manifest | undefined => {
    const path = `${folder}/package.json`;
    return this.isFile(path) ? orAbsent(() => JSON.parse(new TextDecoder().decode(readFileSync(path)))) : undefined;
  });

  readonly matches = remembered((glob): string[] => {
    const { globSync }: typeof import("tinyglobby") = createRequire(import.meta.url)("tinyglobby");
    const { base, pattern } = splitGlob(glob);
    return globSync(pattern, { cwd: base, absolute: true, expandDirectories: false, ignore: "**/node_modules" });
  });

  isFile(path: string): boolean {
    return this.#stat(path)?.isFile() ?? false;
  }

  isFolder(path: string): boolean {
    return this.#stat(path)?.isDirectory() ?? false;
  }
}
