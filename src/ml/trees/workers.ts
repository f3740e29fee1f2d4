// The two ways in which tree kernels divide work among threads; see work.lib.as.ts.
import type { Kernel } from "../runtime/kernel.ts";
import { Team } from "../runtime/team.ts";

export const SPAN = 4096;

export const countSpans = (rows: number) => Math.ceil(rows / SPAN);

type Call = (...args: number[]) => void;
export type Calls<Name extends string> = Record<Name, Call>;

export class Workers {
  readonly threads: number;
  readonly #team: Team;
  readonly #counters = new Map<Kernel, Int32Array>();

  constructor(threads: number) {
    if (!Number.isInteger(threads) || threads < 1) throw new RangeError(`threads must be 1 or more, not ${threads}`);
    this.threads = threads;
    this.#team = new Team(threads);
  }

  /** Calls `name(thread, threads, rows, ...args)`. */
  overRows<Name extends string>(kernel: Kernel<Calls<Name>>, name: NoInfer<Name>, rows: number, ...args: number[]) {
    if (rows <= SPAN) kernel.exports[name](0, 1, rows, ...args);
    else this.#team.run(kernel, name, rows, ...args);
  }

  /** Calls `name(thread, threads, counter, items, ...args)`, where threads claim items by raising the counter. */
  overItems<Name extends string>(kernel: Kernel<Calls<Name>>, name: NoInfer<Name>, items: number, ...args: number[]) {
    const counter = this.#counters.get(kernel) ?? kernel.allocate(Int32Array, 1);
    this.#counters.set(kernel, counter);
    counter[0] = 0;
    if (items <= 1) kernel.exports[name](0, 1, counter.byteOffset, items, ...args);
    else this.#team.run(kernel, name, counter.byteOffset, items, ...args);
  }

  close(): void {
    this.#team.close();
  }
}
