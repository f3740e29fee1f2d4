// SHA-256 of bytes and of files, remembered by each file's stamp.
import { createHash, hash } from "node:crypto";
import { promises, readFileSync, type Stats } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Journal } from "./journal.ts";

export type Hash = string & { readonly brand: "sha256" };

/** Files up to this size are handled at once; larger ones leave the event loop free. */
export const SMALL_FILE = 1 << 20;

export function hashOf(data: string | Buffer): Hash {
  return hash("sha256", data) as Hash;
}

export function isHash(text: unknown): text is Hash {
  return typeof text === "string" && /^[0-9a-f]{64}$/.test(text);
}

/** A program can set a file's mtime back, but not its ctime. */
export function stampOf(stats: Stats): string {
  return `${stats.size} ${Math.round(stats.mtimeMs * 1000)} ${Math.round(stats.ctimeMs * 1000)} ${stats.ino}`;
}

/** A write within the same tick of the file system's clock would leave the stamp as it is. */
function millisecondsUntilTrusted({ ctimeMs }: Stats): number {
  const tick = ctimeMs % 1000 === 0 ? 2000 : 20;
  return ctimeMs + tick - Date.now();
}

/** Reads the next chunk while it hashes the last. */
export async function hashLargeFile(path: string): Promise<Hash> {
  const sha = createHash("sha256");
  const file = await promises.open(path);
  try {
    let spare = Buffer.allocUnsafe(SMALL_FILE);
    let chunk = await file.read(Buffer.allocUnsafe(SMALL_FILE));
    while (chunk.bytesRead > 0) {
      const next = file.read(spare);
      sha.update(chunk.buffer.subarray(0, chunk.bytesRead));
      spare = chunk.buffer;
      chunk = await next;
    }
  } finally {
    await file.close();
  }
  return sha.digest("hex") as Hash;
}

export class FileHasher {
  readonly #stamps: Journal<[stamp: string, hash: Hash]>;
  /** Large files take turns: they share one thread anyway, and a file that many tasks read is hashed once. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(stamps: Journal<[string, Hash]>) {
    this.#stamps = stamps;
  }

  /** `stats` must have been taken before the call, so that a later write changes the stamp. */
  hash(path: string, stats: Stats): Hash | Promise<Hash> {
    const known = this.#recall(path, stats);
    if (known) return known;
    if (stats.size <= SMALL_FILE) {
      const trusted = millisecondsUntilTrusted(stats) < 0;
      const found = hashOf(readFileSync(path));
      if (trusted) this.#stamps.set(path, [stampOf(stats), found]);
      return found;
    }
    const found = this.#queue.then(() => this.#recall(path, stats) ?? this.#hashLarge(path, stats));
    this.#queue = found.catch(() => {});
    return found;
  }

  #recall(path: string, stats: Stats): Hash | undefined {
    const known = this.#stamps.get(path);
    return known?.[0] === stampOf(stats) ? known[1] : undefined;
  }

  async #hashLarge(path: string, stats: Stats): Promise<Hash> {
    // A short wait now saves hashing the file again in the next run.
    const wait = millisecondsUntilTrusted(stats);
    if (wait >= 0 && wait < 50) await sleep(wait + 2);
    const trusted = millisecondsUntilTrusted(stats) < 0;
    const found = await hashLargeFile(path);
    if (trusted) this.#stamps.set(path, [stampOf(stats), found]);
    return found;
  }
}
