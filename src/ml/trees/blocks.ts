// Arranges columns in blocks whose bins for one row lie side by side, so that one fetch serves many histograms.
import type { BinnedColumn } from "../binned.ts";
import { countBins } from "./table.ts";

const MAX_WIDTH = 16;
/** Fetching a row's bins costs about as much as adding it to this many histograms. */
export const FETCH_COST = 4;
const SAMPLE_ROWS = 1024;

export interface Lane {
  /** Its index among all the table's columns. */
  index: number;
  column: BinnedColumn;
  commonBin: number;
}

export interface Block {
  lanes: Lane[];
  /** The rows, or groups, that it holds. */
  indices: Int32Array;
  grouped: boolean;
  /** The share of them that cannot be skipped, as some lane differs from its commonest bin. */
  density: number;
}

export const strideOf = ({ lanes }: Block) => 4 * Math.ceil(lanes.length / 4);

function canSplit(column: BinnedColumn): boolean {
  const bins = countBins(column);
  return bins > 2 || (bins === 2 && column.bins.includes(0) && column.bins.includes(1));
}

/** The lane, and the sampled rows in which it differs from its commonest bin. */
function survey(column: BinnedColumn, index: number, indices: Int32Array) {
  const sample = new Uint8Array(SAMPLE_ROWS);
  const counts = new Int32Array(256);
  for (let at = 0; at < SAMPLE_ROWS; at++) {
    sample[at] = column.bins[indices[Math.floor((at * indices.length) / SAMPLE_ROWS)]];
    counts[sample[at]]++;
  }
  const commonBin = counts.indexOf(Math.max(...counts));
  const differing: number[] = [];
  for (let at = 0; at < SAMPLE_ROWS; at++) if (sample[at] !== commonBin) differing.push(at);
  return { lane: { index, column, commonBin }, differing };
}

/** Columns that are empty together sort together. Cuts their sequence where that makes histograms cheapest. */
export function planBlocks(
  columns: BinnedColumn[],
  firstIndex: number,
  indices: Int32Array,
  grouped: boolean,
): Block[] {
  const surveys = columns
    .flatMap((column, at) => (canSplit(column) ? [survey(column, firstIndex + at, indices)] : []))
    .sort((a, b) => b.differing.length - a.differing.length);
  const plans = [{ cost: 0, start: 0, density: 0 }];
  const countedFor = new Int32Array(SAMPLE_ROWS);
  for (let end = 1; end <= surveys.length; end++) {
    let differing = 0;
    for (let start = end - 1; start >= Math.max(0, end - MAX_WIDTH); start--) {
      for (const row of surveys[start].differing) {
        differing += Number(countedFor[row] !== end);
        countedFor[row] = end;
      }
      const density = differing / SAMPLE_ROWS;
      // The slight power favours even widths, which threads share better.
      const cost = plans[start].cost + FETCH_COST + density * (end - start) ** 1.02;
      if (!plans[end] || cost < plans[end].cost) plans[end] = { cost, start, density };
    }
  }
  const blocks: Block[] = [];
  for (let end = surveys.length; end > 0; end = plans[end].start) {
    const { start, density } = plans[end];
    blocks.push({ lanes: surveys.slice(start, end).map(({ lane }) => lane), indices, grouped, density });
  }
  return blocks;
}

/** Fills words: u32[indices][stride / 4], four lanes in each pass. */
export function fillBlock(block: Block, words: Int32Array): void {
  const { lanes, indices } = block;
  const step = strideOf(block) / 4;
  for (let word = 0; word < step; word++) {
    const [first, second, third, fourth] = [0, 1, 2, 3].map((at) => (lanes[4 * word + at] ?? lanes[0]).column.bins);
    for (let at = 0; at < indices.length; at++) {
      const index = indices[at];
      words[at * step + word] = first[index] | (second[index] << 8) | (third[index] << 16) | (fourth[index] << 24);
    }
  }
}
