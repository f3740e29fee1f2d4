// A text file as DuckDB reads it: one record a row, as a list of fields.
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { InputError } from "../dag/api.ts";
import type { Database } from "./database.ts";
import { exactPath, identifier, joinSql, type Sql, sql } from "./sql.ts";

export interface Records {
  /** Selects `fields`, a list of texts, in the file's order. */
  query: Sql;
  delimiter?: string;
  /** The line that a record, counted from 0, begins on. */
  lineOf(record: number): Promise<number>;
}

/** A file's dialect and header are judged by this many lines. */
export const sampleSize = 200;
/** Stands where DuckDB wants a delimiter or a spelling of NULL, and we want none. */
const never = "\x01\x02\x03";
const asTyped = sql`header = false, auto_detect = false, hive_partitioning = false, compression = 'none'`;

/** Threads share a file by buffers, so these are smaller than DuckDB's own. */
function linesOf(path: string): Sql {
  return sql`read_csv(${exactPath(path)}, columns = {line: 'VARCHAR'}, delim = ${never}, quote = '', escape = '',
    strict_mode = false, buffer_size = ${2 ** 22}, ${asTyped})`;
}

/** DuckDB would read a gzip file on one thread, and without checking that it is whole. */
async function unzipped(path: string, scratch: string): Promise<string> {
  const copy = join(scratch, randomUUID());
  const chunkSize = 2 ** 20;
  await pipeline(
    createReadStream(path, { highWaterMark: chunkSize }),
    createGunzip({ chunkSize }),
    createWriteStream(copy),
  ).catch((error: NodeJS.ErrnoException) => {
    throw error.code?.startsWith("Z_") ? new InputError(`${path}: not a whole gzip file (${error.message})`) : error;
  });
  return copy;
}

export function commonest(counts: number[]): number {
  const frequency = (count: number) => counts.filter((other) => other === count).length;
  return counts.reduce((best, count) => (frequency(count) > frequency(best) ? count : best), counts.at(-1) ?? 0);
}

/**
 * The delimiter that gives an expected width, or else the steadiest one. DuckDB's sniffer is no help here: it
 * passes over leading rows that disagree with the rest, which would drop them unseen.
 */
function chooseDelimiter(lines: string[], expectedWidths: number[]): { delimiter: string; widest: number } {
  const unquoted = lines.join("\n").replace(/"[^"]*"/g, "");
  const candidates = ["\t", ";", ","].map((delimiter) => {
    const widths = unquoted.split("\n").map((line) => line.split(delimiter).length);
    const width = commonest(widths);
    const agreeing = width > 1 ? widths.filter((other) => other === width).length : 0;
    return {
      delimiter,
      widest: Math.max(...widths),
      score: agreeing + (expectedWidths.includes(width) ? sampleSize : 0),
    };
  });
  return candidates.reduce((best, candidate) => (candidate.score > best.score ? candidate : best));
}

async function csvRecords(database: Database, path: string, file: string, expectedWidths: number[]): Promise<Records> {
  const filledLines = sql`SELECT line, ordinality FROM ${linesOf(file)} WITH ORDINALITY WHERE line IS NOT NULL`;
  const head = await database.rows<{ line: string }>(sql`${filledLines} LIMIT ${sampleSize}`);
  const { delimiter, widest } = chooseDelimiter(
    head.map(({ line }) => line),
    expectedWidths,
  );
  // Short records are padded with NULL, so the spare column lets a record's own length be seen.
  const cells = Array.from({ length: widest + 1 }, (_, index) => identifier(`cell_${index}`));
  const query = sql`
    SELECT list_filter(${cells}, lambda cell: cell IS NOT NULL) AS fields
    FROM read_csv(${exactPath(file)}, columns = {${joinSql(cells.map((cell) => sql`${cell}: 'VARCHAR'`))}},
      delim = ${delimiter}, quote = '"', escape = '"', nullstr = ${never}, null_padding = true, parallel = false,
      ${asTyped})`;

  // DuckDB passes over empty lines, and a quoted field may hold line breaks.
  const breaks = sql`list_sum([if(contains(cell, chr(10)), len(regexp_extract_all(cell, '\n[\r\n]*')), 0) FOR cell IN fields])`;
  const linesBefore = (record: number | null) =>
    sql`(SELECT coalesce(sum(1 + ${breaks}), 0) FROM (${query} LIMIT ${record}))`;
  const lineAfter = async (lines: Sql) =>
    (await database.rows<{ ordinality: number }>(sql`${filledLines} LIMIT 1 OFFSET ${lines}`))[0]?.ordinality;

  // It also ends quietly inside a quote that is never closed.
  const [{ read, present }] = await database.rows<{ read: number; present: number }>(
    sql`SELECT ${linesBefore(null)} AS read, count(line) AS present FROM ${linesOf(file)}`,
  );
  if (read < present) {
    const line = await lineAfter(sql`${Math.max(0, read - 1)}`);
    throw new InputError(`${path}:${line}: a quote that opens on this line or the next is never closed`);
  }
  return { query, delimiter, lineOf: (record) => lineAfter(linesBefore(record)) };
}

export const isCsv = (path: string) => /\.csv(\.gz)?$/i.test(path);

/** `.csv` has commas, semicolons or tabs, and quoting. Any other name has tabs, and `"` as an ordinary character. */
export async function textRecords(database: Database, path: string, expectedWidths: number[]): Promise<Records> {
  const file = /\.gz$/i.test(path) ? await unzipped(path, database.scratch) : path;
  if (isCsv(path)) return csvRecords(database, path, file, expectedWidths);
  return {
    query: sql`SELECT string_split(coalesce(line, ''), chr(9)) AS fields FROM ${linesOf(file)}`,
    lineOf: async (record) => record + 1,
  };
}
