// Threads that run one kernel function side by side. The caller is thread 0.
import { MessageChannel, type MessagePort, type receiveMessageOnPort, Worker } from "node:worker_threads";
import type { Kernel } from "./kernel.ts";

/** Slots of the control array. The two that threads spin on lie on different cache lines. */
const SLOTS = { round: 0, kernel: 1, name: 2, count: 3, failed: 4, finished: 32 };
const MAX_ARGUMENTS = 64;
/** Rounds often follow within microseconds, and waking a sleeping thread costs about thirty. */
const SPINS = 20_000;

type KernelFunction = (...args: number[]) => unknown;
interface Seat {
  thread: number;
  threads: number;
  control: Int32Array;
  args: Float64Array;
  port: MessagePort;
  slots: typeof SLOTS;
  spins: number;
}

/** A worker's whole life. It is sent as text, so it may use nothing from this file and name no inner function. */
function serve({ thread, threads, control, args, port, slots, spins }: Seat, receive: typeof receiveMessageOnPort) {
  const kernels: KernelFunction[][] = [];
  for (let round = 0; ; round = (round + 1) | 0) {
    for (let spin = 0; Atomics.load(control, slots.round) === round; spin++) {
      if (spin > spins) Atomics.wait(control, slots.round, round);
    }
    try {
      while (kernels.length <= control[slots.kernel]) {
        const { module, memory } = receive(port)?.message ?? {};
        kernels.push(Object.values(new WebAssembly.Instance(module, { env: { memory } }).exports) as KernelFunction[]);
      }
      kernels[control[slots.kernel]][control[slots.name]](thread, threads, ...args.subarray(0, control[slots.count]));
    } catch {
      Atomics.store(control, slots.failed, 1);
    }
    Atomics.add(control, slots.finished, 1);
    Atomics.notify(control, slots.finished);
  }
}

export class Team {
  readonly threads: number;
  readonly #control = new Int32Array(new SharedArrayBuffer(256));
  readonly #args = new Float64Array(new SharedArrayBuffer(8 * MAX_ARGUMENTS));
  readonly #workers: { worker: Worker; port: MessagePort }[] = [];
  readonly #kernels = new Map<Kernel, { id: number; names: string[] }>();

  /** Workers take some 30 ms to start, so make the team before preparing its data. */
  constructor(threads: number) {
    this.threads = threads;
    const script = `const api = require("node:worker_threads"); (${serve})(api.workerData, api.receiveMessageOnPort)`;
    for (let thread = 1; thread < threads; thread++) {
      const { port1, port2: port } = new MessageChannel();
      const seat: Seat = {
        thread,
        threads,
        control: this.#control,
        args: this.#args,
        port,
        slots: SLOTS,
        spins: SPINS,
      };
      const worker = new Worker(script, { eval: true, execArgv: [], workerData: seat, transferList: [port] });
      worker.unref();
      this.#workers.push({ worker, port: port1 });
    }
  }

  /** Calls `name(thread, threads, ...args)` on every thread, and returns when all have finished. */
  run<Exports>(kernel: Kernel<Exports>, name: keyof Exports & string, ...args: number[]): void {
    const control = this.#control;
    const { id, names } = this.#kernels.get(kernel) ?? this.#introduce(kernel);
    control[SLOTS.kernel] = id;
    control[SLOTS.name] = names.indexOf(name);
    control[SLOTS.count] = args.length;
    this.#args.set(args);
    Atomics.store(control, SLOTS.finished, 0);
    Atomics.add(control, SLOTS.round, 1);
    Atomics.notify(control, SLOTS.round);

    (kernel.exports[name] as KernelFunction)(0, this.threads, ...args);

    for (let spin = 0; ; spin++) {
      const finished = Atomics.load(control, SLOTS.finished);
      if (finished === this.#workers.length) break;
      if (spin > SPINS) Atomics.wait(control, SLOTS.finished, finished);
    }
    if (control[SLOTS.failed]) throw new Error(`the kernel function ${name} failed on a worker thread`);
  }

  close(): void {
    for (const { worker, port } of this.#workers.splice(0)) {
      port.close();
      void worker.terminate();
    }
  }

  #introduce(kernel: Kernel) {
    const entry = { id: this.#kernels.size, names: Object.keys(kernel.exports as object) };
    this.#kernels.set(kernel, entry);
    for (const { port } of this.#workers) port.postMessage({ module: kernel.module, memory: kernel.memory });
    return entry;
  }
}
