// Bins every feature once, for all models, folds and seeds. A user's features stay one value per user.
import { parse } from "node:path";
import { InputError, type Task } from "retweet-dag";
import { binColumn } from "retweet-dag/ml/binning";
import { type Database, withDatabase } from "retweet-dag/table/database";
import { identifier, parquet, sql } from "retweet-dag/table/sql";
import { eachColumn, readArrays } from "retweet-dag/table/to-arrays";
import { type ColumnEntry, ColumnWriter } from "./columns.ts";
import { Rows } from "./stages.ts";

const NUMERIC = /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL|BOOLEAN)$/;

async function describe(database: Database, path: string) {
  const columns = await database.describe(sql`FROM ${parquet(path)}`);
  const [key, secondKey] = (["row", "user"] as const).filter((key) => columns.some(({ name }) => name === key));
  if (!key || secondKey) throw new InputError(`${path}: a feature file needs exactly one key column, "row" or "user"`);
  const other = columns.find(({ type }) => !NUMERIC.test(type));
  if (other)
    throw new InputError(`${path}: the column "${other.name}" holds ${other.type}, and features must be numbers`);
  return { path, key, names: columns.map(({ name }) => name).filter((name) => name !== key) };
}

async function readKeys(database: Database, path: string, key: ColumnEntry["key"], size: number) {
  const query = sql`SELECT ${identifier(key)} AS keys FROM ${parquet(path)}`;
  const { keys } = await readArrays(database, query, { keys: Float64Array });
  const seen = new Uint8Array(size);
  for (const value of keys) {
    if (seen[value] === undefined) {
      throw new InputError(
        `${path}: ${Number.isNaN(value) ? "NULL" : value} is no ${key} of the data, which has 0 to ${size - 1}`,
      );
    }
    if (seen[value]++) throw new InputError(`${path}: the ${key} ${value} appears more than once`);
  }
  return new Int32Array(keys);
}

function refuseRepeatedNames(files: { path: string; names: string[] }[]): void {
  const owners = new Map<string, string>();
  for (const { path, names } of files) {
    for (const name of names) {
      if (owners.has(name)) throw new InputError(`${path}: the column "${name}" is also in ${owners.get(name)}`);
      owners.set(name, path);
    }
  }
}

const bins: Task<{ rows: string; features: string[] }, string> = (context) =>
  withDatabase(context, async (database) => {
    const { all, users } = new Rows(context.inputs.rows).about;
    const files = [];
    for (const path of context.inputs.features) files.push(await describe(database, path));
    refuseRepeatedNames(files);

    const total = files.flatMap(({ names }) => names).length;
    const writer = new ColumnWriter(context.outputs);
    let done = 0;
    for (const { path, key, names } of files) {
      const spread = new Float32Array(key === "row" ? all : users).fill(Number.NaN);
      const keys = await readKeys(database, path, key, spread.length);
      for await (const [name, values] of eachColumn(database, path, names)) {
        for (let at = 0; at < keys.length; at++) spread[keys[at]] = values[at];
        writer.add(binColumn(name, spread, { categorical: name.endsWith("_cat") }), parse(path).name, key);
        context.progress(++done, total, name);
      }
    }
    writer.finish();
  });

export default bins;
