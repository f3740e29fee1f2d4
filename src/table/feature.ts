// Turns one SQL query into a feature task.
import { InputError, type Paths, type Task } from "../dag/api.ts";
import { type Column, type Database, withDatabase } from "./database.ts";
import { writeParquet } from "./parquet.ts";
import { identifier, joinSql, parquet, type Sql, sql, subquery } from "./sql.ts";
import { readArrays } from "./to-arrays.ts";

const numeric = /^(BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL)$/;

// Threads add floats in any order, and so to different totals. The exact ones add whole numbers, in units of 2^-32.
const macros = sql`
  CREATE MACRO in_slice(key) AS true;
  CREATE MACRO exact_sum(x) AS sum((x * 4294967296::DOUBLE)::BIGINT) / 4294967296;
  CREATE MACRO exact_avg(x) AS exact_sum(x) / count(x);
  CREATE MACRO exact_stddev(whole) AS sqrt(
    (count(whole) * sum(whole::BIGINT * whole) - sum(whole) * sum(whole)) / nullif(count(whole) * (count(whole) - 1), 0))`;

/** Past this many rows, a table of every key's running totals no longer fits the memory or the caches. */
const ROWS_PER_SLICE = 1_000_000;

function keyOf(columns: Column[]): string {
  const names = columns.map(({ name }) => name.toLowerCase());
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw new InputError(`the query has two columns named "${repeated}"`);
  const other = columns.find(({ type }) => !numeric.test(type));
  if (other)
    throw new InputError(`the query's column "${other.name}" is ${other.type}, but a feature must be a number`);
  const keys = names.filter((name) => name === "row" || name === "user");
  if (keys.length !== 1) throw new InputError('the query must select exactly one of "row" and "user", as its key');
  return keys[0];
}

function onlyPath(outputs: Paths): string {
  const paths = typeof outputs === "string" ? [outputs] : Object.values(outputs).flat();
  if (paths.length !== 1) throw new InputError(`a feature task writes one file, but this one declares ${paths.length}`);
  return paths[0];
}

type Inputs = Record<string, string | string[]>;

/** Returns a query with the same rows. */
async function inSlices(database: Database, inputs: Inputs, query: Sql): Promise<Sql> {
  if (!query.text.includes("in_slice(")) return query;
  const count = sql`SELECT count(*) AS rows FROM ${parquet(Object.values(inputs)[0])}`;
  const slices = Math.ceil((await readArrays(database, count, { rows: Int32Array })).rows[0] / ROWS_PER_SLICE);
  if (slices <= 1) return query;
  await database.run(sql`CREATE TABLE "all slices" AS ${query} LIMIT 0`);
  for (let slice = 0; slice < slices; slice++) {
    await database.run(sql`
      CREATE OR REPLACE MACRO in_slice(key) AS key % ${slices} = ${slice};
      INSERT INTO "all slices" ${query}`);
  }
  return sql`FROM "all slices"`;
}

/**
 * Each named input is a table of that name. The query selects `row` or `user` and the features, which are stored
 * as 32-bit floats, or as whole numbers if their names end in `_cat`. On large data, a query that says
 * `WHERE in_slice(key)` is run for one slice of the keys at a time. `first` makes any tables that all slices share.
 */
export function featureTask<Args = Record<string, unknown>>(
  query: Sql | ((args: Args) => Sql),
  { first }: { first?: Sql } = {},
): Task<Inputs, Paths, Args> {
  return (context) =>
    withDatabase(context, async (database) => {
      const { inputs, outputs, args } = context;
      if (typeof inputs === "string" || Array.isArray(inputs)) {
        throw new InputError("a feature task's inputs need names, as in `inputs: { tweets: out/data/tweets.parquet }`");
      }
      await database.run(macros);
      for (const [name, paths] of Object.entries(inputs)) {
        await database.run(sql`CREATE VIEW ${identifier(name)} AS FROM ${parquet(paths)}`);
      }
      if (first) await database.run(first);
      const features = typeof query === "function" ? query(args) : query;
      const columns = await database.describe(features).catch((error: Error) => {
        throw new InputError(error.message);
      });
      const key = keyOf(columns);
      const stored = columns.map(({ name }) => {
        if (name.toLowerCase() === key) return sql`${identifier(name)}::INTEGER AS ${identifier(key)}`;
        return sql`${identifier(name)}::${name.endsWith("_cat") ? sql`INTEGER` : sql`FLOAT`} AS ${identifier(name)}`;
      });
      const table = sql`SELECT ${joinSql(stored)} FROM ${subquery(features)}`;
      await writeParquet(database, onlyPath(outputs), await inSlices(database, inputs, table), [key]);
    });
}
