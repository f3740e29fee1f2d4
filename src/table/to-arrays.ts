// Query results and Parquet columns as typed arrays, copied from DuckDB's raw vectors.
import duckdb from "@duckdb/node-bindings";
import type { Database } from "./database.ts";
import { identifier, joinSql, parquet, type Sql, sql, subquery } from "./sql.ts";

// Raw vectors do not show NULL, so it becomes NaN or, in a whole number, an error.
const casts = {
  Float32Array: sql`FLOAT`,
  Float64Array: sql`DOUBLE`,
  Int32Array: sql`INTEGER`,
  Uint32Array: sql`UINTEGER`,
  Uint8Array: sql`UTINYINT`,
};

type ArrayType = (typeof globalThis)[keyof typeof casts];
type Arrays<Types extends Record<string, ArrayType>> = { [Name in keyof Types]: Types[Name]["prototype"] };

function withoutNull(name: string, type: ArrayType): Sql {
  const isFloat = type === Float32Array || type === Float64Array;
  const missing = isFloat ? sql`'NaN'` : sql`error(${`column "${name}" holds NULL, which no ${type.name} can`})`;
  return sql`coalesce(${identifier(name)}::${casts[type.name as keyof typeof casts]}, ${missing})`;
}

async function select(database: Database, query: Sql, columns: [string, ArrayType][]): Promise<duckdb.Result> {
  const selected = joinSql(columns.map(([name, type]) => withoutNull(name, type)));
  return database.run(sql`SELECT ${selected} FROM ${subquery(query)}`);
}

/** Visits each chunk of a result, with a function that gives the bytes of one of its columns. */
function forEachChunk(
  result: duckdb.Result,
  visit: (firstRow: number, rows: number, bytesOf: (column: number, valueBytes: number) => Uint8Array) => void,
): void {
  const chunks = duckdb.result_chunk_count(result);
  for (let index = 0, firstRow = 0; index < chunks; index++) {
    const chunk = duckdb.result_get_chunk(result, index);
    const rows = duckdb.data_chunk_get_size(chunk);
    visit(firstRow, rows, (column, valueBytes) =>
      duckdb.vector_get_data(duckdb.data_chunk_get_vector(chunk, column), rows * valueBytes),
    );
    firstRow += rows;
  }
}

/** The named columns of a query, in its order: `readArrays(db, query, { row: Int32Array, score: Float32Array })`. */
export async function readArrays<Types extends Record<string, ArrayType>>(
  database: Database,
  query: Sql,
  types: Types,
): Promise<Arrays<Types>> {
  const columns = Object.entries(types);
  const result = await select(database, query, columns);
  const arrays = columns.map(([, type]) => new type(duckdb.row_count(result)));
  forEachChunk(result, (firstRow, _rows, bytesOf) => {
    for (const [column, { buffer, BYTES_PER_ELEMENT }] of arrays.entries()) {
      new Uint8Array(buffer).set(bytesOf(column, BYTES_PER_ELEMENT), firstRow * BYTES_PER_ELEMENT);
    }
  });
  return Object.fromEntries(columns.map(([name], column) => [name, arrays[column]])) as Arrays<Types>;
}

/** The named columns of a query as one row-major matrix. */
export async function readMatrix(database: Database, query: Sql, names: readonly string[]): Promise<Float32Array> {
  const result = await select(
    database,
    query,
    names.map((name) => [name, Float32Array]),
  );
  const width = names.length;
  const matrix = new Float32Array(duckdb.row_count(result) * width);
  forEachChunk(result, (firstRow, rows, bytesOf) => {
    for (let column = 0; column < width; column++) {
      const bytes = bytesOf(column, 4);
      const values = new Float32Array(bytes.buffer, bytes.byteOffset, rows);
      for (let row = 0; row < rows; row++) matrix[(firstRow + row) * width + column] = values[row];
    }
  });
  return matrix;
}

const valuesPerBatch = 2 ** 24;

/** Yields columns of a Parquet file one by one, in its row order, holding only a few at a time. */
export async function* eachColumn(
  database: Database,
  path: string,
  names: readonly string[],
): AsyncGenerator<[name: string, values: Float32Array]> {
  const { rows } = await readArrays(database, sql`SELECT count(*) AS rows FROM ${parquet(path)}`, { rows: Int32Array });
  const batchSize = Math.ceil(valuesPerBatch / (rows[0] + 1));
  for (let first = 0; first < names.length; first += batchSize) {
    const batch = names.slice(first, first + batchSize);
    const types = Object.fromEntries(batch.map((name) => [name, Float32Array]));
    const arrays = await readArrays(database, sql`FROM ${parquet(path)}`, types);
    for (const name of batch) yield [name, arrays[name]];
  }
}
