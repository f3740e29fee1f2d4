// The files that tasks hand to each other: JSON if the name says so, or else Node's format, which holds typed arrays.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { deserialize, serialize } from "node:v8";
import { InputError } from "retweet-dag";

const VERSION = 1;

export function save<Content>(path: string, content: Content): void {
  const stored = { version: VERSION, content };
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, path.endsWith(".json") ? `${JSON.stringify(stored)}\n` : serialize(stored));
}

export function load<Content>(path: string): Content {
  const bytes = readFileSync(path);
  const { version, content } = path.endsWith(".json") ? JSON.parse(bytes.toString()) : deserialize(bytes);
  if (version !== VERSION) throw new InputError(`${path}: saved in version ${version} of the format, not ${VERSION}`);
  return content;
}
