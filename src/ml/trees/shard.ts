// The blocks that share one WASM memory, with their histograms. A memory ends at 4 GiB, so a large table has several.
import { Kernel } from "../runtime/kernel.ts";
import { type Block, FETCH_COST, fillBlock, type Lane, strideOf } from "./blocks.ts";
import { allocateBatch, type Batch, MAX_NODES } from "./nodes.ts";
import { countBins } from "./table.ts";
import type { Calls, Workers } from "./workers.ts";

// The records of histogram.as.ts and splits.lib.as.ts, in 32-bit words.
const TASK_WORDS = 15;
const COLUMN_WORDS = 5;
export const JOB_WORDS = 7;
const FOUND = { score: 8, lastLeftBin: 9, missingLeft: 10, leftGradient: 11, leftHessian: 12, words: 13 };

/** A column's best split, in the units of the rounded gradients and hessians. */
export interface Candidate {
  column: number;
  score: number;
  lastLeftBin: number;
  missingLeft: boolean;
  /** For categories: a bit for each bin that goes left. */
  leftBins: Int32Array;
  leftGradient: number;
  leftHessian: number;
}

interface LoadedBlock extends Block {
  address: number;
  /** The place of its first lane among the shard's. */
  firstLane: number;
}

/** Bins are scored four at a time. */
export const histogramBytes = ({ column }: Lane) => 32 * Math.ceil(countBins(column) / 4);

export class Shard {
  readonly #kernel: Kernel<Calls<"search"> & { workspaceBytes(): number }>;
  readonly #workers: Workers;
  readonly #blocks: LoadedBlock[] = [];
  readonly #lanes: Lane[];
  readonly #slotBytes: number;
  readonly #source: Batch;
  readonly #batch: Batch;
  readonly #arrays;
  #taskCount = 0;
  /** Places among the shard's lanes. */
  #selected: number[] = [];

  /** With a `host`, the shard lives in the memory of the batch. Otherwise it has its own, and copies the batch. */
  constructor(blocks: Block[], slots: number, batch: Batch, workers: Workers, host?: Kernel) {
    this.#kernel = new Kernel(new URL("./histogram.as.ts", import.meta.url), host);
    const kernel = this.#kernel;
    const lanes = blocks.flatMap((block) => block.lanes);
    this.#workers = workers;
    this.#lanes = lanes;
    this.#source = batch;
    this.#batch = host ? batch : allocateBatch(kernel, batch.rows.length, batch.groups.length > 0);
    this.#slotBytes = lanes.reduce((sum, lane) => sum + histogramBytes(lane), 0);
    const found = kernel.allocate(Int32Array, 2 * FOUND.words * lanes.length);
    this.#arrays = {
      found,
      scores: new Float32Array(found.buffer, found.byteOffset, found.length),
      columns: kernel.allocate(Int32Array, COLUMN_WORDS * lanes.length),
      tasks: kernel.allocate(Int32Array, TASK_WORDS * lanes.length),
      jobs: kernel.allocate(Int32Array, 2 * MAX_NODES * JOB_WORDS),
      limits: kernel.allocate(Float32Array, 5),
      workspaces: kernel.allocate(Uint8Array, workers.threads * kernel.exports.workspaceBytes()),
    };

    let histogram = kernel.allocate(Uint8Array, slots * this.#slotBytes).byteOffset;
    lanes.forEach((lane, place) => {
      const results = found.byteOffset + 8 * FOUND.words * place;
      const record = [histogram, histogramBytes(lane), lane.commonBin, Number(lane.column.categorical), results];
      this.#arrays.columns.set(record, place * COLUMN_WORDS);
      histogram += histogramBytes(lane);
    });
    for (const block of blocks) {
      const words = kernel.allocate(Int32Array, (block.indices.length * strideOf(block)) / 4);
      fillBlock(block, words);
      this.#blocks.push({ ...block, address: words.byteOffset, firstLane: lanes.indexOf(block.lanes[0]) });
    }
  }

  /** Makes a task of each block's chosen lanes. The dearest go first, and are halved until threads can share them. */
  select(isChosen: Uint8Array): void {
    const taskOf = (block: LoadedBlock, lanes: number[]) => {
      return { block, lanes, cost: block.indices.length * (FETCH_COST + block.density * lanes.length) };
    };
    const tasks = this.#blocks
      .map((block) =>
        taskOf(
          block,
          [...block.lanes.keys()].filter((lane) => isChosen[block.lanes[lane].index]),
        ),
      )
      .filter(({ lanes }) => lanes.length > 0);
    for (;;) {
      tasks.sort((a, b) => b.cost - a.cost);
      if (tasks.length === 0 || tasks.length >= this.#workers.threads || tasks[0].lanes.length === 1) break;
      const { block, lanes } = tasks[0];
      tasks.splice(
        0,
        1,
        taskOf(block, lanes.slice(0, lanes.length >> 1)),
        taskOf(block, lanes.slice(lanes.length >> 1)),
      );
    }
    this.#taskCount = tasks.length;
    this.#selected = tasks.flatMap(({ block, lanes }) => lanes.map((lane) => block.firstLane + lane));
    for (const [task, { block, lanes }] of tasks.entries()) this.#writeTask(task, block, lanes);
  }

  search(jobs: number[], limits: number[], used: { pieceWords: number; rows: number }): void {
    const arrays = this.#arrays;
    if (this.#batch !== this.#source) {
      this.#batch.pieces.set(this.#source.pieces.subarray(0, used.pieceWords));
      for (const name of ["rows", "groups"] as const) this.#batch[name].set(this.#source[name].subarray(0, used.rows));
      for (const name of ["rowSums", "groupSums"] as const)
        this.#batch[name].set(this.#source[name].subarray(0, used.rows));
    }
    arrays.jobs.set(jobs);
    arrays.limits.set(limits);
    const addresses = [arrays.tasks, arrays.jobs, this.#batch.pieces, arrays.limits, arrays.workspaces].map(
      (array) => array.byteOffset,
    );
    this.#workers.overItems(
      this.#kernel,
      "search",
      this.#taskCount,
      jobs.length / JOB_WORDS,
      this.#slotBytes,
      ...addresses,
    );
  }

  /** The better of `rival` and the best split just found for node 0 or 1. Of equals, the first column wins. */
  best(node: number, rival?: Candidate): Candidate | undefined {
    const { found, scores } = this.#arrays;
    let { score, column } = rival ?? { score: 0, column: -1 };
    let at = -1;
    for (const place of this.#selected) {
      const record = (2 * place + node) * FOUND.words;
      const own = scores[record + FOUND.score];
      if (!(own > score || (own === score && this.#lanes[place].index < column))) continue;
      [score, column, at] = [own, this.#lanes[place].index, record];
    }
    if (at < 0) return rival;
    return {
      column,
      score,
      lastLeftBin: found[at + FOUND.lastLeftBin],
      missingLeft: found[at + FOUND.missingLeft] === 1,
      leftBins: found.slice(at, at + 8),
      leftGradient: found[at + FOUND.leftGradient],
      leftHessian: found[at + FOUND.leftHessian],
    };
  }

  #writeTask(task: number, block: LoadedBlock, lanes: number[]): void {
    const { tasks, columns } = this.#arrays;
    const bytes = new Uint8Array(tasks.buffer, tasks.byteOffset + 4 * TASK_WORDS * task, 32).fill(255);
    bytes.set(lanes);
    bytes.set(
      block.lanes.map(({ commonBin }) => commonBin),
      16,
    );
    const batch = this.#batch;
    const [indices, sums] = block.grouped ? [batch.groups, batch.groupSums] : [batch.rows, batch.rowSums];
    const firstColumn = columns.byteOffset + 4 * COLUMN_WORDS * block.firstLane;
    tasks.set(
      [
        block.address,
        strideOf(block),
        firstColumn,
        lanes.length,
        indices.byteOffset,
        sums.byteOffset,
        Number(block.grouped),
      ],
      task * TASK_WORDS + 8,
    );
  }
}
