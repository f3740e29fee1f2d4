// A file of named typed arrays and one JSON value, for handing models their data without decoding.
// Layout: the arrays' bytes, the JSON index, and the index's length in four bytes.
import { closeSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";

const VERSION = 1;
const types = { Uint8Array, Int32Array, Float32Array };
type BundleArray = Uint8Array | Int32Array | Float32Array;

interface Index<About> {
  version: number;
  about: About;
  arrays: Record<string, { type: string; offset: number; length: number }>;
}

/** Writes arrays as they come, so that they need not all be in memory. */
export class BundleWriter<About> {
  readonly #file: number;
  readonly #arrays: Index<About>["arrays"] = Object.create(null);
  #offset = 0;

  constructor(path: string) {
    this.#file = openSync(path, "w");
  }

  add(name: string, array: BundleArray): this {
    this.#arrays[name] = { type: array.constructor.name, offset: this.#offset, length: array.length };
    writeFileSync(this.#file, array);
    this.#offset += array.byteLength;
    return this;
  }

  finish(about: About): void {
    const index = Buffer.from(JSON.stringify({ version: VERSION, about, arrays: this.#arrays }));
    writeFileSync(this.#file, index);
    writeFileSync(this.#file, Uint32Array.of(index.length));
    closeSync(this.#file);
  }
}

/** Reads each array only when it is asked for. */
export class Bundle<About> {
  readonly about: About;
  readonly #path: string;
  readonly #arrays: Index<About>["arrays"];

  constructor(path: string) {
    this.#path = path;
    const [length] = this.#fill(new Uint32Array(1), -4);
    const index: Index<About> = JSON.parse(this.#fill(Buffer.alloc(length), -4 - length).toString());
    if (index.version !== VERSION)
      throw new Error(`${path} has format ${index.version}; this release reads ${VERSION}`);
    this.about = index.about;
    this.#arrays = index.arrays;
  }

  read<Name extends keyof typeof types>(name: string, type: Name): InstanceType<(typeof types)[Name]> {
    const entry = this.#arrays[name];
    if (entry?.type !== type) throw new Error(`${this.#path} holds no ${type} named "${name}"`);
    return this.#fill(new types[type](entry.length), entry.offset) as InstanceType<(typeof types)[Name]>;
  }

  /** A negative position counts from the end. */
  #fill<View extends NodeJS.ArrayBufferView>(view: View, position: number): View {
    const file = openSync(this.#path, "r");
    try {
      const start = position < 0 ? fstatSync(file).size + position : position;
      if (start < 0 || readSync(file, view, 0, view.byteLength, start) < view.byteLength) {
        throw new Error(`${this.#path} is cut short, or is not a bundle of arrays`);
      }
      return view;
    } finally {
      closeSync(file);
    }
  }
}
