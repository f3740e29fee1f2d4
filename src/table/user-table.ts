// Reads a table as people really save it. Every row is read right, or named in an error.
import { existsSync } from "node:fs";
import { InputError } from "../dag/api.ts";
import type { Database } from "./database.ts";
import type { Field } from "./fields.ts";
import { findShape, type Shape } from "./header.ts";
import { identifier, joinSql, parquet, type Sql, sql, subquery } from "./sql.ts";
import { isCsv, type Records, sampleSize, textRecords } from "./text-records.ts";

export interface TableOptions {
  /** Column names for a file without a header: the list of its width, or else the first. By default "1", "2"… */
  layouts?: string[][];
  /** Lets a line have one field too many, which is joined to the last with this separator. */
  foldSurplus?: string;
}

export interface Loaded {
  rows: number;
  /** How many of them had a surplus field. */
  folded: number;
}

interface Source extends Records, Omit<Shape, "width"> {
  /** Columns of lists and the like, which have no faithful text. */
  nested?: string[];
  /** Ends each message about the file's shape. */
  advice?: string;
}

const comparable = (name: string) => name.toLowerCase().replace(/[\s_#-]/g, "");
// The first test is only a quick way past most records.
const isBlank = sql`if(fields[1] < '!', trim(array_to_string(fields, '')) = '', false)`;

/** Turns DuckDB's complaints about a file into ours, without its advice on options that the user cannot set. */
async function explained<Result>(path: string, reading: Promise<Result>): Promise<Result> {
  try {
    return await reading;
  } catch (error) {
    const { message } = error as Error;
    if (!/^(Invalid Input|Invalid|IO) Error/.test(message)) throw error;
    const causes: [RegExp, string][] = [
      [/not utf-8 encoded/, "the text is not UTF-8; save the file as UTF-8"],
      [/Expected Number of Columns/, "the line has more fields than the others"],
      [/unterminated quote/, "a quoted field does not end at its closing quote"],
      [/Maximum line size/, "the line is longer than the limit of 2 MB"],
      [/reached an invalid state/, "not valid CSV: it mixes kinds of line end, or has a stray quote"],
    ];
    const cause = causes.find(([pattern]) => pattern.test(message))?.[1] ?? message.split("\n")[0];
    throw new InputError(
      `${path}${
        message
          .match(/on Line(:) (\d+)/)
          ?.slice(1)
          .join("") ?? ""
      }: ${cause}`,
    );
  }
}

export class UserTable {
  readonly path: string;
  readonly columns: string[];
  readonly hasHeader: boolean;
  readonly #database: Database;
  readonly #source: Source;
  readonly #foldSurplus?: string;

  constructor(database: Database, path: string, source: Source, columns: string[], foldSurplus?: string) {
    this.path = path;
    this.columns = columns;
    this.hasHeader = source.header !== undefined;
    this.#database = database;
    this.#source = source;
    this.#foldSurplus = foldSurplus;
  }

  /** A column's index, or -1. Letter case, spaces, `_`, `-` and `#` matter only if no name is exact. */
  find(name: string): number {
    const exact = this.columns.includes(name);
    const matches = (column: string) => (exact ? column === name : comparable(column) === comparable(name));
    const index = this.columns.findIndex(matches);
    if (index !== this.columns.findLastIndex(matches)) {
      throw new InputError(`${this.path}: two columns are named "${name}"`);
    }
    return index;
  }

  /** An error at the line of a row, given its `record` in the loaded view. */
  async error(record: number, cause: string): Promise<InputError> {
    const { query, skipped } = this.#source;
    const [{ position }] = await this.#database.rows<{ position: number }>(sql`
      SELECT position FROM (SELECT fields, row_number() OVER () - 1 AS position FROM (${query}))
      WHERE position >= ${skipped} AND NOT ${isBlank} ORDER BY position LIMIT 1 OFFSET ${record}`);
    return this.#errorAt(position, cause);
  }

  /** Creates the view `name`, with the fields and `record`, which numbers the rows from 0 in the file's order. */
  async load(name: string, fields: Record<string, Field>): Promise<Loaded> {
    const { skipped } = this.#source;
    const stored = identifier(`${name} records`);
    await explained(
      this.path,
      this.#database.run(sql`CREATE TABLE ${stored} AS ${this.#parse(Object.values(fields))}`),
    );

    const data = sql`${stored} WHERE rowid >= ${skipped} AND NOT blank`;
    const [{ rows, folded, last, faulty }] = await this.#database.rows<
      Loaded & { last: number; faulty: number | null }
    >(
      sql`SELECT count(*) AS rows, count(*) FILTER (folded) AS folded, max(rowid) AS last,
          min(rowid) FILTER (fault IS NOT NULL) AS faulty FROM ${data}`,
    );
    if (faulty !== null) {
      const [{ fault }] = await this.#database.rows<{ fault: string }>(
        sql`SELECT fault FROM ${stored} WHERE rowid = ${faulty}`,
      );
      throw await this.#errorAt(faulty, fault);
    }
    // Counting takes a single thread, so it is kept for files with gaps.
    const record = last + 1 === skipped + rows ? sql`rowid - ${skipped}` : sql`row_number() OVER () - 1`;
    const values = Object.keys(fields).map((field, index) => sql`value_${index} AS ${identifier(field)}`);
    await this.#database.run(
      sql`CREATE VIEW ${identifier(name)} AS SELECT ${record} AS record, ${joinSql(values)} FROM ${data}`,
    );
    return { rows, folded };
  }

  async #errorAt(position: number, cause: string): Promise<InputError> {
    return new InputError(`${this.path}:${await this.#source.lineOf(position)}: ${cause}${this.#source.advice ?? ""}`);
  }

  #indexOf({ column }: Field): number {
    const index = typeof column === "number" ? column : this.find(column);
    if (this.columns[index] === undefined) {
      const cause = `there is no column "${column}", only ${this.columns.join(", ")}`;
      throw new InputError(`${this.path}: ${cause}${this.#source.advice ?? ""}`);
    }
    if (this.#source.nested?.includes(this.columns[index])) {
      throw new InputError(`${this.path}: column "${this.columns[index]}" holds lists or records; save it as text`);
    }
    return index;
  }

  /** One row for each record, headers and blank ones too, so that a row's place tells its line. */
  #parse(fields: Field[]): Sql {
    const width = this.columns.length;
    const folded = this.#foldSurplus === undefined ? sql`false` : sql`width = ${width + 1}`;
    const cells = fields.map((field, index) => {
      const position = this.#indexOf(field) + 1;
      const cell =
        position === width && this.#foldSurplus !== undefined
          ? sql`concat_ws(${this.#foldSurplus}, fields[${position}], fields[${position + 1}])`
          : sql`fields[${position}]`;
      // trim() is slow, and seldom needed.
      return sql`if(prefix(${cell}, ' ') OR suffix(${cell}, ' '), trim(${cell}, ' '), ${cell}) AS cell_${index}`;
    });
    const values = fields.map(
      (field, index) => sql`${field.parse(sql`cell_${index}`, this.#source.delimiter)} AS value_${index}`,
    );
    const faults = fields.map((field, index) => {
      const column = `column "${this.columns[this.#indexOf(field)]}"`;
      return sql`WHEN value_${index} IS NULL AND ${field.optional ? sql`cell_${index} <> ''` : true} THEN ${column} ||
        if(cell_${index} = '', ' is empty', ' holds "' || left(cell_${index}, 80) || ${`", which is not ${field.expected}`})`;
    });
    return sql`
      WITH cells AS (SELECT len(fields) AS width, ${isBlank} AS blank, ${joinSql(cells)} FROM (${this.#source.query})),
        parsed AS (SELECT *, ${folded} AS folded, ${joinSql(values)} FROM cells)
      SELECT blank, folded, COLUMNS('^value_'), CASE
        WHEN width <> ${width} AND NOT folded
          THEN ${`expected ${width} ${width === 1 ? "field" : "fields"}, but the line has `} || width
        ${joinSql(faults, sql` `)}
      END AS fault FROM parsed`;
  }
}

/** Any query's result as a user's table, such as one in their database. Errors give `label` and the row's number. */
export async function queryTable(database: Database, label: string, query: Sql): Promise<UserTable> {
  const columns = await explained(label, database.describe(query));
  const header = columns.map(({ name }) => name);
  const source: Source = {
    query: sql`SELECT ${header.map((name) => sql`coalesce(${identifier(name)}::VARCHAR, '')`)} AS fields FROM ${subquery(query)}`,
    lineOf: async (record) => record + 1,
    header,
    skipped: 0,
    nested: columns.filter(({ type }) => /LIST|ARRAY|STRUCT|MAP/.test(type)).map(({ name }) => name),
  };
  return new UserTable(database, label, source, header);
}

/** Opens `.parquet`, `.csv` or tab-separated text; the last two may end in `.gz`. */
export async function openTable(database: Database, path: string, options: TableOptions = {}): Promise<UserTable> {
  if (!existsSync(path)) throw new InputError(`${path}: no such file`);
  if (/\.parquet$/i.test(path)) return queryTable(database, path, sql`FROM ${parquet(path)}`);

  const { layouts = [], foldSurplus } = options;
  const expectedWidths = layouts.map(({ length }) => length);
  const records = await explained(path, textRecords(database, path, expectedWidths));
  const head = await explained(path, database.rows<{ fields: string[] }>(sql`${records.query} LIMIT ${sampleSize}`));
  const { width, header, skipped } = findShape(head.map(({ fields }) => fields));
  if (width === 0 && layouts.length === 0) throw new InputError(`${path}: the file is empty`);
  const columns =
    header ??
    layouts.find(({ length }) => length === width) ??
    layouts[0] ??
    Array.from({ length: width }, (_, index) => String(index + 1));
  const looksLikeCsv = head.some(
    ({ fields: [first] }) => /^"/.test(first) || (width === 1 && /[,;].*[,;]/.test(first)),
  );
  const advice = looksLikeCsv && !isCsv(path) ? " (for commas, semicolons or quoting, name the file .csv)" : "";
  return new UserTable(database, path, { ...records, header, skipped, advice }, columns, foldSurplus);
}
