// Finds the code that a task depends on, through any number of imports and scripts.
import { dirname, join, relative, resolve } from "node:path";
import { isInside, listPaths } from "../load/paths.ts";
import type { TaskSpec } from "../pipeline.ts";
import { Disk } from "./disk.ts";
import { LIBRARY, packageRoot } from "./library.ts";
import { Parser } from "./parse.ts";
import type { Reference } from "./references.ts";
import { type Links, Resolver, type Setting, type Target, union } from "./resolve.ts";

export interface CodeFile {
  /** The same on every machine: "tasks/read.ts" or "retweet-dag/src/ml/svd.ts". */
  name: string;
  path: string;
  hash: string;
}

export interface Code {
  /** Sorted by name. */
  files: CodeFile[];
  /** The version of each npm package that the files import. */
  packages: Record<string, string>;
  /** The variables that the command and its shell scripts name, without ambient ones. */
  variables: string[];
  /** Paths that would be code if they existed. They are to be watched, but do not belong in a key. */
  absent: string[];
}

export interface ScannerOptions {
  root: string;
  cacheFile: string;
  /** As in `ModuleJob`, so that a task's process finds its code compiled. By default `compiled` beside `cacheFile`. */
  compiledFolder?: string;
  /** The SHA-256 of a file's bytes, in hexadecimal. */
  hashFile(path: string): string | Promise<string>;
}

interface Visit extends Links {
  file?: CodeFile;
}

const VANISHED = /^(ENOENT|ENOTDIR|EISDIR)$/;

export class CodeScanner {
  readonly #options: ScannerOptions;
  readonly #parser: Parser;
  readonly #pythonPath: string[];
  #disk = new Disk();
  #visits = new Map<string, Promise<Visit>>();

  constructor(options: ScannerOptions) {
    const { root, cacheFile, compiledFolder = join(dirname(cacheFile), "compiled") } = options;
    this.#options = options;
    this.#parser = new Parser(cacheFile, compiledFolder);
    const pythonPath = (process.env.PYTHONPATH ?? "").split(":").filter(Boolean);
    this.#pythonPath = [...new Set(pythonPath.map((folder) => resolve(root, folder)))];
  }

  /** Call it once the task's upstream has finished, which may have written some of its code. */
  async scan({ action, outputs }: TaskSpec): Promise<Code> {
    const { root } = this.#options;
    let references: Reference[] = [];
    if (action.kind === "shell") references = action.references;
    if (action.kind === "module") references = [{ kind: "asset", path: action.path }];
    if (references.length === 0) return { files: [], packages: {}, variables: [], absent: [] };

    // A script that the task itself writes is its result, not its code.
    const written = listPaths(outputs).map((path) => resolve(root, path));
    const isCode = (path: string) => !written.some((output) => path === output || isInside(path, output));
    // Any file can extend Python's path for all the others, so search until that path stops growing.
    for (let pythonPath = this.#pythonPath; ; ) {
      const visits = new Set<Visit>();
      let reached: Visit[] = [this.#resolve(references, { root, folder: root, workingFolders: [root], pythonPath })];
      while (reached.length > 0) {
        const fresh = reached.filter((visit) => !visits.has(visit) && visits.add(visit));
        const targets = fresh.flatMap((visit) => visit.targets).filter((target) => isCode(target.path));
        reached = await Promise.all(targets.map((target) => this.#visit(target, pythonPath)));
      }
      const extended = union(
        pythonPath,
        [...visits].flatMap((visit) => visit.pythonFolders),
      );
      if (extended.length === pythonPath.length) return summarize([...visits], isCode);
      pythonPath = extended;
    }
  }

  /** Call it whenever files may have changed. */
  forget(): void {
    this.#disk = new Disk();
    this.#visits = new Map();
  }

  save(): void {
    this.#parser.save();
  }

  #visit(target: Target, pythonPath: string[]): Promise<Visit> {
    const key = `${target.path}\0${target.runBy}\0${target.workingFolders}\0${pythonPath}`;
    const visit = this.#visits.get(key) ?? this.#read(target, pythonPath);
    this.#visits.set(key, visit);
    return visit;
  }

  async #read({ path, runBy, workingFolders }: Target, pythonPath: string[]): Promise<Visit> {
    const { root } = this.#options;
    try {
      const { hash, references } = await this.#parser.file(path, await this.#options.hashFile(path), runBy);
      // Both Node and Python resolve the imports of a linked file from where it really lies.
      const links: Visit = this.#resolve(references, {
        root,
        folder: this.#realFolder(path),
        workingFolders,
        pythonPath,
      });
      links.file = { name: this.#nameOf(path), path, hash };
      return links;
    } catch (error) {
      if (!VANISHED.test((error as NodeJS.ErrnoException).code ?? "")) throw error;
      return { targets: [], packages: [], variables: [], absent: [path], pythonFolders: [] };
    }
  }

  #resolve(references: Reference[], setting: Setting): Links {
    const resolver = new Resolver(this.#disk, setting);
    for (const reference of references) resolver.add(reference);
    return resolver;
  }

  /** Spelled from the root as given, even if that is reached through a link. */
  #realFolder(path: string): string {
    const { root } = this.#options;
    const [real, realRoot] = [this.#disk.real(path), this.#disk.real(root)];
    return dirname(isInside(real, realRoot) ? root + real.slice(realRoot.length) : real);
  }

  #nameOf(path: string): string {
    const { root } = this.#options;
    const real = this.#disk.real(path);
    if (isInside(real, `${packageRoot()}/src`)) return LIBRARY + real.slice(packageRoot().length);
    return isInside(path, root) ? path.slice(root.length + 1) : relative(this.#disk.real(root), path);
  }
}

function summarize(visits: Visit[], isCode: (path: string) => boolean): Code {
  const files = new Map(visits.flatMap(({ file }) => (file ? [[file.name, file] as const] : [])));
  const packages: Record<string, string> = {};
  // Code in different folders can import different versions of one package.
  for (const [name, version] of visits.flatMap((visit) => visit.packages).sort()) {
    const known = Object.hasOwn(packages, name) ? packages[name].split(", ") : [];
    packages[name] = [...new Set([...known, version])].join(", ");
  }
  return {
    files: [...files.values()].sort((a, b) => (a.name < b.name ? -1 : 1)),
    packages,
    variables: [...new Set(visits.flatMap((visit) => visit.variables))].sort(),
    absent: [...new Set(visits.flatMap((visit) => visit.absent))].filter(isCode),
  };
}
