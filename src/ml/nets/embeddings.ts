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
  /** Codes that occur less often in training share one entry per list. */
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

/** Numbers the frequent codes from 1, leaving 0 for the shared entry. */
function numberCodes(codes: Codes, { trainRows, minCount }: EmbeddingSettings) {
  let highest = 0;
  for (const code of codes.ids) highest = Math.max(highest, code);
  if (highest > MAX_CODE) throw new RangeError(`the code ${highest} is above ${MAX_CODE}; number the codes from 0`);
  const counts = new Int32Array(highest + 1);
  for (const row of trainRows) {
    for (let at = startOf(codes, row); at < endOf(codes, row); at++) if (codes.ids[at] >= 0) counts[codes.ids[at]]++;
  }
  let size = 1;
  const entryOf = counts.map((count) => (count >= Math.max(1, minCount) ? size++ : 0));
  return { entryOf, size };
}

interface Pool {
  lists: { codes: Codes; entryOf: Int32Array; firstEntry: number }[];
  query?: number;
  table: Table;
  /** The present batch's tokens. */
  offsets: Int32Array;
  entries: Int32Array;
  shares: Float32Array;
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
      let size = 0;
      const lists = field.lists.map((codes) => {
        const numbered = numberCodes(codes, settings);
        size += numbered.size;
        return { codes, entryOf: numbered.entryOf, firstEntry: size - numbered.size };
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

  #listEntries({ lists, offsets, entries, table }: Pool, { rows, noise }: Batch): void {
    const { codeDropout } = this.#settings;
    let count = 0;
    for (let position = 0; position < rows.length; position++) {
      for (const { codes, entryOf, firstEntry } of lists) {
        for (let at = startOf(codes, rows[position]), end = endOf(codes, rows[position]); at < end; at++) {
          const shared = codes.ids[at] < 0 || (noise !== undefined && noise.uniform() < codeDropout);
          entries[count++] = firstEntry + (shared ? 0 : entryOf[codes.ids[at]]);
        }
      }
      offsets[position + 1] = count;
    }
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
