// Small file operations that the store and the runner share.
import { randomBytes } from "node:crypto";
import { cpSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, type Stats, unlinkSync } from "node:fs";
import { dirname } from "node:path";

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

export function isMissing(error: unknown): boolean {
  return errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR";
}

/** Gives undefined where `action` meets a path that does not exist. */
export function unlessMissing<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** Does not follow a final symlink. */
export function statsOf(path: string): Stats | undefined {
  return unlessMissing(() => lstatSync(path, { throwIfNoEntry: false }));
}

export function namesIn(folder: string): string[] {
  return unlessMissing(() => readdirSync(folder)) ?? [];
}

/** Creates the folder of `path` only when `write` misses it, which is rare and so saves a system call. */
export function withFolder<Result>(path: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
    mkdirSync(dirname(path), { recursive: true });
    return write();
  }
}

export function remove(path: string): void {
  const stats = statsOf(path);
  if (stats?.isDirectory()) rmSync(path, { recursive: true, force: true });
  else if (stats) unlessMissing(() => unlinkSync(path));
}

/** The store may be a link to another disk. Even then, `to` appears whole or not at all. */
export function move(from: string, to: string): void {
  try {
    withFolder(to, () => renameSync(from, to));
  } catch (error) {
    if (errorCode(error) !== "EXDEV") throw error;
    const partial = `${to}.partial`;
    remove(partial);
    cpSync(from, partial, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });
    renameSync(partial, to);
    remove(from);
  }
}

export function randomName(): string {
  return randomBytes(8).toString("hex");
}

export function parseJson<Parsed>(text: string | undefined): Parsed | undefined {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
