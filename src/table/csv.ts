// Writes CSV in which no cell is a formula to a spreadsheet.
import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { Database } from "./database.ts";
import { identifier, joinSql, type Sql, sql, subquery } from "./sql.ts";

// Text that begins like a formula gets an apostrophe in front, unless it is only a number.
const formula = String.raw`^\s*[=+\-@]|^[\t\r]`;
const number = String.raw`^[+\-]?[0-9]+(\.[0-9]+)?([eE][+\-]?[0-9]+)?$`;

function defuse(text: string): string {
  return new RegExp(formula).test(text) && !new RegExp(number).test(text) ? `'${text}` : text;
}

/** Writes a header and the query's rows, in its order. */
export async function writeCsv(database: Database, path: string, query: Sql): Promise<void> {
  const cells = (await database.describe(query)).map(({ name, type }) => {
    const cell = identifier(name);
    const text = sql`${cell}::VARCHAR`;
    const safe = sql`if(regexp_matches(${text}, ${formula}) AND NOT regexp_matches(${text}, ${number}), '''' || ${text}, ${text})`;
    return sql`${type === "VARCHAR" || type === "ENUM" ? safe : cell} AS ${identifier(defuse(name))}`;
  });
  await database.run(sql`
    COPY (SELECT ${joinSql(cells)} FROM ${subquery(query)}) TO ${resolve(path)} (FORMAT csv, HEADER true)`);
}

type Cell = string | number | boolean | null | undefined;

/** The same for a few rows that are already in JavaScript. */
export async function writeCsvRows(path: string, header: readonly string[], rows: readonly Cell[][]): Promise<void> {
  const quoted = (cell: Cell) => {
    const text = typeof cell === "string" ? defuse(cell) : String(cell ?? "");
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  await writeFile(path, [header, ...rows].map((row) => `${row.map(quoted).join(",")}\n`).join(""));
}
