// Embedding tables for categories and token lists, pooled by their mean or by attention.
import type { Batch, InputLayer, RowList } from "./layer.ts";
import type { Parameters, Table } from "./parameters.ts";

/** Row r has ids[offsets[r]] up to ids[offsets[r + 1]]. Without offsets it has ids[r] alone: a category. */
export interface Codes {
  offsets?: Int32Array | Uint32Array;
  ids: Int32Array | Uint32Array;
}

export interface Field {
  /** Pooled together into one vector. */
  lists: Codes[];
  /** The position of an earlier field, whose vector weighs this one's tokens. */
  query?: number;
}

export interface EmbeddingSettings {
  trainRows: RowList;
  batchSize: number;
  /** A multiple of 4. */
  embeddingSize: number;
  /** Codes that occur less often in training share their field's entry 0. */
  minCount: number;
  /** How often training swaps a code for the shared entry, as prediction does for a new one. */
  codeDropout: number;
}

/** A row's list is cut after this many. */
const MAX_TOKENS = 128;
const MAX_CODE = 2 ** 27;

const startOf = ({ offsets }: Codes, row: number) => (offsets ? offsets[row] : row);
const endOf = ({ offsets }: Codes, row: number) =>
  offsets ? Math.min(offsets[row + 1], offsets[row] + MAX_TOKENS) : row + 1;

/** Gives the frequent codes the entries from `firstEntry` on. */
function numberCodes(codes: Codes, firstEntry: number, { trainRows, minCount }: EmbeddingSettings) {
  const { ids } = codes;
  let highest = 0;
  for (let at = 0; at < ids.length; at++) if (ids[at] > highest) highest = ids[at];
  if (highest > MAX_CODE) throw new RangeError(`the code ${highest} is above ${MAX_CODE}; number the codes from 0`);
  const counts = new Int32Array(highest + 1);
  for (let position = 0; position < trainRows.length; position++) {
    const row = trainRows[position];
    for (let at = startOf(codes, row), end = endOf(codes, row); at < end; at++) if (ids[at] >= 0) counts[ids[at]]++;
  }
  let nextEntry = firstEntry;
  const entryOf = counts.map((count) => (count >= Math.max(1, minCount) ? nextEntry++ : 0));
  return { offsets: codes.offsets, ids, entryOf, nextEntry };
}

/** Row r has entries[offsets[r]] up to entries[offsets[r + 1]]. */
interface Entries {
  offsets: Int32Array;
  entries: Int32Array;
}

interface Pool extends Entries {
  lists: (Codes & { entryOf: Int32Array })[];
  query?: number;
  table: Table;
  shares: Float32Array;
  staged?: Entries;
}

function entriesOf(lists: Pool["lists"], rows: RowList): Entries {
  const offsets = new Int32Array(rows.length + 1);
  for (const list of lists) {
    for (let at = 0; at < rows.length; at++) offsets[at + 1] += endOf(list, rows[at]) - startOf(list, rows[at]);
  }
  for (let at = 0; at < rows.length; at++) offsets[at + 1] += offsets[at];

  const entries = new Int32Array(offsets[rows.length]);
  const next = offsets.slice();
  for (const list of lists) {
    const { ids, entryOf } = list;
    for (let at = 0; at < rows.length; at++) {
      for (let token = startOf(list, rows[at]), end = endOf(list, rows[at]); token < end; token++) {
        entries[next[at]++] = ids[token] < 0 ? 0 : entryOf[ids[token]];
      }
    }
  }
  return { offsets, entries };
}

export class Embeddings implements InputLayer {
  readonly byFeature = false;
  readonly width: number;
  readonly output: Float32Array;
  readonly gradient: Float32Array;
  readonly #parameters: Parameters;
  readonly #settings: EmbeddingSettings;
  readonly #pools: Pool[];

  constructor(parameters: Parameters, fields: Field[], settings: EmbeddingSettings) {
    const { kernel } = parameters;
    const { batchSize, embeddingSize } = settings;
    this.#parameters = parameters;
    this.#settings = settings;
    this.#pools = fields.map((field) => {
      let size = 1;
      const lists = field.lists.map(({ offsets, ids }) => {
        const numbered = numberCodes({ offsets, ids }, size, settings);
        size = numbered.nextEntry;
        return numbered;
      });
      const capacity = batchSize * lists.length * MAX_TOKENS;
      return {
        lists,
        query: field.query,
        table: parameters.addTable(size, embeddingSize, 0.05),
        offsets: kernel.allocate(Int32Array, batchSize + 1),
        entries: kernel.allocate(Int32Array, capacity),
        shares: kernel.allocate(Float32Array, capacity),
      };
    });
    this.width = fields.length * embeddingSize;
    this.output = kernel.allocate(Float32Array, batchSize * this.width);
    this.gradient = kernel.allocate(Float32Array, batchSize * this.width);
  }

  /** Goes list by list, so that each is read while it is in the processor's cache. */
  stage(rows: RowList): void {
    for (const pool of this.#pools) pool.staged = entriesOf(pool.lists, rows);
  }

  forward(batch: Batch): void {
    this.output.fill(0);
    for (const [field, pool] of this.#pools.entries()) {
      this.#listEntries(pool, batch);
      this.#parameters.kernel.exports.poolForward(...this.#poolArguments(field));
    }
  }

  /** Last field first, so that a query has its whole gradient before its own turn. */
  backward(): void {
    for (const [field, { table, query }] of [...this.#pools.entries()].reverse()) {
      this.#parameters.kernel.exports.poolBackward(
        ...this.#poolArguments(field),
        table.gradient.byteOffset,
        this.#address(this.gradient, field),
        this.#address(this.gradient, query),
      );
    }
  }

  #listEntries({ staged, offsets, entries, table }: Pool, { start, noise }: Batch): void {
    const { batchSize, codeDropout } = this.#settings;
    const all = staged as Entries;
    const first = all.offsets[start];
    for (let at = 0; at <= batchSize; at++) offsets[at] = all.offsets[start + at] - first;
    const count = offsets[batchSize];
    for (let at = 0; at < count; at++)
      entries[at] = noise && noise.uniform() < codeDropout ? 0 : all.entries[first + at];
    table.touched = entries.subarray(0, count);
  }

  #poolArguments(field: number): number[] {
    const { offsets, entries, shares, table, query } = this.#pools[field];
    return [
      ...[offsets.byteOffset, entries.byteOffset, shares.byteOffset],
      ...[this.#settings.batchSize, table.width, this.width],
      ...[table.values.byteOffset, this.#address(this.output, field), this.#address(this.output, query)],
    ];
  }

  #address(matrix: Float32Array, field: number | undefined): number {
    return field === undefined
      ? 0
      : matrix.byteOffset + field * this.#settings.embeddingSize * matrix.BYTES_PER_ELEMENT;
  }
}
