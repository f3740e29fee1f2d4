// Module hooks that let Node import TypeScript. Files stay real ES modules, at their own addresses.
import { readFileSync, statSync } from "node:fs";
import type { LoadHook, ResolveHook } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { TransformFailure } from "esbuild";
import { importCandidates, LIBRARY, packageName, SOURCE_CONDITION } from "../code/library.ts";
import { compileSync } from "./compile.ts";

let compiledFolder = "";

export function initialize(folder: string): void {
  compiledFolder = folder;
}

// Neither hook awaits, so they serve both as Node 20's hooks on a thread and as later versions' direct ones.
export const resolve: ResolveHook = (specifier, context, next) => {
  if (packageName(specifier) === LIBRARY) {
    const conditions = [SOURCE_CONDITION, ...context.conditions];
    return next(specifier, { ...context, conditions, parentURL: import.meta.url });
  }
  const { parentURL = "" } = context;
  if (!specifier.startsWith(".") || !isTypeScript(parentURL) || isRequire(context)) return next(specifier, context);
  const candidates = importCandidates(fileURLToPath(new URL(specifier, parentURL)));
  const found = candidates.find((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  return next(found ? pathToFileURL(found).href : specifier, context);
};

export const load: LoadHook = (url, context, next) => {
  if (url.endsWith(".json") && !isRequire(context)) {
    return next(url, { ...context, importAttributes: { type: "json" } });
  }
  if (!isTypeScript(url)) return next(url, context);
  const path = fileURLToPath(url);
  try {
    const source = compileSync(path, new TextDecoder().decode(readFileSync(path)), compiledFolder);
    return { format: "module", source, shortCircuit: true };
  } catch (error) {
    const [first] = (error as TransformFailure).errors ?? [];
    if (!first?.location) throw error;
    const { line, column, lineText } = first.location;
    const message = `${path}:${line}:${column + 1}: ${first.text}\n${lineText}\n${"^".padStart(column + 1)}`;
    throw Object.assign(new Error(message), { name: "InputError" });
  }
};

/** Direct hooks also see `require`, which needs none of this. */
function isRequire({ conditions = [] }: { conditions?: Iterable<string> }): boolean {
  return [...conditions].includes("require");
}

function isTypeScript(url: string): boolean {
  return /^file:[^?#]*\.m?ts([?#]|$)/.test(url);
}
