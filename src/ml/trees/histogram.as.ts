// Builds the histograms of up to sixteen columns at a time, and has their splits scored while they are in the cache.
import {
  addLevelScores,
  Column,
  Found,
  findCategorySplit,
  findLevelSplit,
  findThreshold,
  Limits,
} from "./splits.lib.as";
import { claim, pieceAt } from "./work.lib.as";

/** Some columns of one block. */
@unmanaged
class Task {
  /** Their lanes in the block; 255 after the last. */
  lanes: v128;
  /** The commonest bin of each lane. */
  commonBins: v128;
  /** u8[rows or groups][stride]. */
  block: usize;
  stride: usize;
  /** The Column of lane 0. */
  columns: usize;
  width: usize;
  /** The batch: u32 indices into the block, and their i64 sums. */
  indices: usize;
  sums: usize;
  grouped: i32;
}

/** A node whose histogram is built from pieces, and perhaps its sibling, whose histogram is the parent's less that. */
@unmanaged
class Job {
  firstPiece: usize;
  endPiece: usize;
  rows: i32;
  /** Where the node's histogram is to be kept and where its parent's is, or -1. */
  slot: i32;
  parentSlot: i32;
  siblingRows: i32;
  /** Whether the sibling takes over the parent's slot. */
  keepsSibling: i32;
}

const TILE_ROWS: usize = 1024;
/** 256 bins, and a cache line more so that the columns' first bins do not compete for one cache set. */
const LANE: usize = 2048 + 64;
// A thread's own memory. All of it but the tile and the spare histograms is zero between uses.
const TILE_BINS: usize = 16 * LANE;
const TILE_SUMS: usize = TILE_BINS + 16 * TILE_ROWS + 64;
const SPARE: usize = TILE_SUMS + 8 * TILE_ROWS + 64;
const LEVEL_SCORES: usize = SPARE + 3 * LANE;
const WORKSPACE: usize = LEVEL_SCORES + 16 * 1024;

export function workspaceBytes(): usize {
  return WORKSPACE;
}

function add(bin: usize, sum: i64): void {
  store<i64>(bin, load<i64>(bin) + sum);
}

/** Adds `width` neighbouring lanes of the tile. `width` must be a constant, so that the tests on it vanish. */
function addTile(workspace: usize, firstLane: usize, rows: usize, width: usize): void {
  const counts = workspace + firstLane * LANE;
  const end = workspace + TILE_SUMS + 8 * rows;
  for (let at = workspace + TILE_SUMS, bins = workspace + TILE_BINS + firstLane; at < end; at += 8, bins += 16) {
    const sum = load<i64>(at);
    add(counts + 8 * <usize>load<u8>(bins, 0) + 0 * LANE, sum);
    if (width > 1) add(counts + 8 * <usize>load<u8>(bins, 1) + 1 * LANE, sum);
    if (width > 2) add(counts + 8 * <usize>load<u8>(bins, 2) + 2 * LANE, sum);
    if (width > 3) add(counts + 8 * <usize>load<u8>(bins, 3) + 3 * LANE, sum);
    if (width > 4) add(counts + 8 * <usize>load<u8>(bins, 4) + 4 * LANE, sum);
    if (width > 5) add(counts + 8 * <usize>load<u8>(bins, 5) + 5 * LANE, sum);
    if (width > 6) add(counts + 8 * <usize>load<u8>(bins, 6) + 6 * LANE, sum);
    if (width > 7) add(counts + 8 * <usize>load<u8>(bins, 7) + 7 * LANE, sum);
  }
}

function addLanes(workspace: usize, lane: usize, rows: usize, width: usize): void {
  if (width == 8) inline.always(addTile(workspace, lane, rows, 8));
  else if (width == 7) inline.always(addTile(workspace, lane, rows, 7));
  else if (width == 6) inline.always(addTile(workspace, lane, rows, 6));
  else if (width == 5) inline.always(addTile(workspace, lane, rows, 5));
  else if (width == 4) inline.always(addTile(workspace, lane, rows, 4));
  else if (width == 3) inline.always(addTile(workspace, lane, rows, 3));
  else if (width == 2) inline.always(addTile(workspace, lane, rows, 2));
  else inline.always(addTile(workspace, lane, rows, 1));
}

/**
 * Fetches rows into the tile in a loop so short that many cache misses overlap, then adds them. A row with the
 * commonest bin in every lane, as when a whole embedding is missing, is skipped; their sum is returned.
 */
function addRows(task: Task, first: usize, count: usize, workspace: usize): i64 {
  const lanes = task.lanes;
  const common = i8x16.swizzle(task.commonBins, lanes);
  const block = task.block;
  const stride = task.stride;
  const indices = task.indices;
  const sums = task.sums;
  let skipped: i64 = 0;
  let kept: usize = 0;
  for (let at = first, end = first + count; at < end; at++) {
    const bins = i8x16.swizzle(v128.load(block + stride * load<usize>(indices + 4 * at)), lanes);
    const sum = load<i64>(sums + 8 * at);
    const differs = <usize>v128.any_true(v128.xor(bins, common));
    v128.store(workspace + 16 * kept, bins, TILE_BINS);
    store<i64>(workspace + 8 * kept, sum, TILE_SUMS);
    kept += differs;
    skipped += sum & (<i64>differs - 1);
  }
  const half = task.width > 8 ? task.width / 2 : 0;
  if (half > 0) addLanes(workspace, 0, kept, half);
  addLanes(workspace, half, kept, task.width - half);
  return skipped;
}

function runningSums(values: v128, before: v128): v128 {
  const zero = i32x4.splat(0);
  const pairs = i32x4.add(values, i64x2.shl(values, 32));
  const firstPair = v128.shuffle<i64>(zero, v128.shuffle<i32>(pairs, pairs, 1, 1, 1, 1), 0, 2);
  return i32x4.add(i32x4.add(pairs, firstPair), v128.shuffle<i32>(before, before, 3, 3, 3, 3));
}

/** Empties counts: i64[bins] into a histogram: i32[bins / 4][2][4], the running sums of gradients and hessians. */
function accumulate(counts: usize, bytes: usize, histogram: usize): void {
  let gradients = i32x4.splat(0);
  let hessians = i32x4.splat(0);
  for (let at: usize = 0; at < bytes; at += 32) {
    const low = v128.load(counts + at);
    const high = v128.load(counts + at, 16);
    v128.store(counts + at, i32x4.splat(0));
    v128.store(counts + at, i32x4.splat(0), 16);
    gradients = inline.always(runningSums(v128.shuffle<i32>(low, high, 1, 3, 5, 7), gradients));
    hessians = inline.always(runningSums(v128.shuffle<i32>(low, high, 0, 2, 4, 6), hessians));
    v128.store(histogram + at, gradients);
    v128.store(histogram + at, hessians, 16);
  }
}

function subtract(parent: usize, child: usize, bytes: usize, sibling: usize): void {
  for (let at: usize = 0; at < bytes; at += 32) {
    v128.store(sibling + at, i32x4.sub(v128.load(parent + at), v128.load(child + at)));
    v128.store(sibling + at, i32x4.sub(v128.load(parent + at, 16), v128.load(child + at, 16)), 16);
  }
}

function columnOf(task: Task, index: usize): Column {
  return changetype<Column>(task.columns + offsetof<Column>() * <usize>load<u8>(changetype<usize>(task) + index));
}

function score(
  column: Column,
  index: usize,
  histogram: usize,
  rows: i32,
  node: usize,
  limits: Limits,
  workspace: usize,
): void {
  if (limits.symmetric) {
    if (rows > 1) addLevelScores(histogram, column.bytes, limits.l2, workspace + LEVEL_SCORES + 1024 * index);
    return;
  }
  const found = changetype<Found>(column.found + node * offsetof<Found>());
  if (column.categorical) findCategorySplit(histogram, column.bytes, rows, limits, found, workspace + SPARE + 2 * LANE);
  else findThreshold(histogram, column.bytes, rows, limits, found);
}

function runJob(
  task: Task,
  job: Job,
  node: usize,
  pieces: usize,
  slotBytes: usize,
  limits: Limits,
  workspace: usize,
): void {
  let skipped: i64 = 0;
  for (let index = job.firstPiece; index < job.endPiece; index++) {
    const piece = pieceAt(pieces, index);
    const count = task.grouped ? piece.groups : piece.rows;
    for (let done: usize = 0; done < count; done += TILE_ROWS) {
      skipped += addRows(task, <usize>piece.batchIndex + done, min(TILE_ROWS, count - done), workspace);
    }
  }
  for (let index: usize = 0; index < task.width; index++) {
    const column = columnOf(task, index);
    const own = job.slot < 0 ? workspace + SPARE : column.histogram + slotBytes * job.slot;
    let sibling = column.histogram + slotBytes * job.parentSlot;
    if (job.rows > 0) {
      add(workspace + index * LANE + 8 * column.commonBin, skipped);
      accumulate(workspace + index * LANE, column.bytes, own);
      score(column, index, own, job.rows, node, limits, workspace);
    }
    if (job.parentSlot < 0) continue;
    if (job.rows > 0) {
      const parent = sibling;
      if (!job.keepsSibling) sibling = workspace + SPARE + LANE;
      subtract(parent, own, column.bytes, sibling);
    }
    score(column, index, sibling, job.siblingRows, node + 1, limits, workspace);
  }
}

/** Writes each column's best split: for each of two nodes in turn or, for symmetric trees, for all nodes together. */
export function search(
  thread: usize,
  _threads: usize,
  counter: usize,
  taskCount: usize,
  jobCount: usize,
  slotBytes: usize,
  tasks: usize,
  jobs: usize,
  pieces: usize,
  limits: Limits,
  workspaces: usize,
): void {
  const workspace = workspaces + thread * WORKSPACE;
  for (let next = claim(counter); next < taskCount; next = claim(counter)) {
    const task = changetype<Task>(tasks + next * offsetof<Task>());
    for (let index: usize = 0; index < jobCount; index++) {
      runJob(task, changetype<Job>(jobs + index * offsetof<Job>()), index, pieces, slotBytes, limits, workspace);
    }
    if (!limits.symmetric) continue;
    for (let index: usize = 0; index < task.width; index++) {
      const column = columnOf(task, index);
      findLevelSplit(workspace + LEVEL_SCORES + 1024 * index, column.bytes, changetype<Found>(column.found));
    }
  }
}
