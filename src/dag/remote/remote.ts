// What a shared cache needs of the place that holds it, and how that place is named.
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { UsageError } from "../pipeline.ts";
import { folderRemote } from "./folder.ts";

export type Chunks = AsyncIterable<Buffer> | Iterable<Buffer>;

/** Files by name, with the size that is expected of each, or 0. Any method may throw, with a message that is fit to show. */
export interface Remote {
  has(name: string, size: number, signal: AbortSignal): Promise<boolean>;
  /** Undefined if there is no such file. */
  read(name: string, size: number, signal: AbortSignal): Promise<Chunks | undefined>;
  /** The file appears whole, or not at all if `chunks` throws. */
  write(name: string, chunks: Chunks, size: number, signal: AbortSignal): Promise<void>;
}

const S3_ADDRESS = /^s3:\/\/([\w.-]+)(?:\/([^?#]*))?$/;

/** Gives one spelling of an address. A relative path starts at `base`. */
export function locateRemote(address: string, base: string): string {
  if (!/^[a-z][a-z0-9+.-]*:\//i.test(address)) return resolve(base, address.replace(/^~(?=\/)/, homedir));
  if (S3_ADDRESS.test(address)) return address.replace(/\/+$/, "");
  // Not quoted, since it may hold a password.
  throw new UsageError(
    "A remote is a folder or s3://bucket/prefix. Keys and the endpoint go in the AWS settings, not in the address.",
  );
}

export function openRemote(location: string, readonly: boolean): Remote {
  const [, bucket, prefix = ""] = S3_ADDRESS.exec(location) ?? [];
  if (!bucket) return folderRemote(location, readonly);
  const { s3Remote }: typeof import("./s3.ts") = createRequire(import.meta.url)("./s3.cjs");
  return s3Remote(bucket, prefix);
}
