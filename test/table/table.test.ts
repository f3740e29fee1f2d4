import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { writeCsv, writeCsvRows } from "../../src/table/csv.ts";
import { featureTask } from "../../src/table/feature.ts";
import { arrayTable, writeArrays } from "../../src/table/from-arrays.ts";
import { writeParquet } from "../../src/table/parquet.ts";
import { identifier, parquet, sql } from "../../src/table/sql.ts";
import { eachColumn, readArrays, readMatrix } from "../../src/table/to-arrays.ts";
import { inDatabase, parquetRows, scratchFolder } from "./scratch.ts";

test("any text stays text, as a value and as a name", () =>
  inDatabase((database) => {
    const text = fc.string({ unit: fc.constantFrom(..."'\"\\;-/*$?\n\0aー"), minLength: 1 });
    const echoes = fc.asyncProperty(text, async (value) => {
      const name = value.replaceAll("\0", "0");
      expect(await database.rows(sql`SELECT ${value} AS ${identifier(name)}`)).toEqual([{ [name]: value }]);
    });
    return fc.assert(echoes, { seed: 1, numRuns: 60 });
  }));

test("numbers and lists keep their values", () =>
  inDatabase(async (database) => {
    const rows = await database.rows(sql`SELECT 1-${-2} AS a, ${0.1} AS b, ${[1, null]} AS c, ${-Infinity} AS d`);
    expect(rows).toEqual([{ a: 3, b: 0.1, c: [1, null], d: -Infinity }]);
  }));

test("work side by side shares its tables, and fails with the first item's error", () =>
  inDatabase(async (database) => {
    const create = (lane, name) =>
      lane.run(sql`CREATE TABLE ${identifier(name)} AS SELECT ${name} AS name`).then(() => name);
    expect(await database.sideBySide(["a", "b", "c"], create)).toEqual(["a", "b", "c"]);
    expect(await database.rows(sql`FROM c`)).toEqual([{ name: "c" }]);

    let release = () => {};
    const secondFailed = new Promise((resolve) => {
      release = resolve;
    });
    const failing = database.sideBySide(["first", "second"], async (_lane, name) => {
      if (name === "first") await secondFailed;
      else setImmediate(release);
      throw new Error(name);
    });
    await expect(failing).rejects.toThrow("first");
  }, 2));

test("NULL becomes NaN in floats and an error in whole numbers", () =>
  inDatabase(async (database) => {
    const query = sql`SELECT range AS i, nullif(range, 2500) AS x FROM range(5000) -- three chunks`;
    const { i, x } = await readArrays(database, query, { i: Int32Array, x: Float64Array });
    expect(i).toEqual(Int32Array.from({ length: 5000 }, (_, index) => index));
    expect([x[2499], x[2500], x[4999]]).toEqual([2499, Number.NaN, 4999]);
    await expect(readArrays(database, query, { x: Int32Array })).rejects.toThrow('column "x" holds NULL');
  }));

test.each([0, 5000])("%i rows of arrays and a matrix survive a file whose name looks like a pattern", (rows) =>
  inDatabase(async (database, folder) => {
    const path = join(folder, "it's [a]*.parquet");
    const user = Int32Array.from({ length: rows }, (_, index) => rows - index);
    const values = new Float32Array(new SharedArrayBuffer(rows * 12)).map((_, index) => index / 4);
    await writeArrays(database, path, { user, v: { values, width: 3 } });
    expect(await readMatrix(database, sql`FROM ${parquet(path)}`, ["v_0", "v_1", "v_2"])).toEqual(values);
    const columns = [];
    for await (const column of eachColumn(database, path, ["v_1", "user"])) columns.push(column);
    expect(columns).toEqual([
      ["v_1", values.filter((_, index) => index % 3 === 1)],
      ["user", Float32Array.from(user)],
    ]);
  }),
);

test("arrays of different lengths are refused", () =>
  inDatabase(async (database) => {
    expect(() => arrayTable(database, { a: new Int32Array(2), b: new Uint8Array(3) })).toThrow("the 2 rows");
  }));

test("a file of several row groups has the same bytes on any number of threads", async () => {
  const write = (cpus) =>
    inDatabase(async (database, folder) => {
      const path = join(folder, "out.parquet");
      await database.run(sql`CREATE TABLE items AS SELECT hash(range) % 400000 AS id FROM range(600000)`);
      await writeParquet(database, path, sql`SELECT id, count(*) AS n, [id % 9] AS l FROM items GROUP BY id`, ["id"]);
      return readFileSync(path);
    }, cpus);
  expect((await write(1)).equals(await write(3))).toBe(true);
});

test("CSV cells and headers are never formulas", () =>
  inDatabase(async (database, folder) => {
    const [fromSql, fromRows] = [join(folder, "a.csv"), join(folder, "b.csv")];
    const cells = ["=1+1", "@x", "-2", "-2+3", 'a,"b"'];
    await writeCsv(database, fromSql, sql`SELECT unnest(${cells}) AS "+name", -1 AS n`);
    await writeCsvRows(
      fromRows,
      ["+name", "n"],
      cells.map((cell) => [cell, -1]),
    );
    const expected = `'+name,n\n'=1+1,-1\n'@x,-1\n-2,-1\n'-2+3,-1\n"a,""b""",-1\n`;
    expect([readFileSync(fromSql, "utf8"), readFileSync(fromRows, "utf8")]).toEqual([expected, expected]);
  }));

async function runFeature(query) {
  const scratch = scratchFolder();
  const [tweets, outputs] = [join(scratch, "tweets.parquet"), join(scratch, "out.parquet")];
  await inDatabase((database) => writeArrays(database, tweets, { row: Int32Array.of(1, 0) }));
  await featureTask(query)({ inputs: { tweets }, outputs, args: { factor: 3 }, cpus: 1, scratch });
  return parquetRows(outputs);
}

test("a feature task is one query over its named inputs", async () => {
  expect(await runFeature(({ factor }) => sql`SELECT row, row * ${factor} AS x, row = 0 AS y FROM tweets;`)).toEqual([
    { row: 0, x: 0, y: 1 },
    { row: 1, x: 3, y: 0 },
  ]);
});

test("a large input is taken in slices, which give every key once", async () => {
  const scratch = scratchFolder();
  const [tweets, outputs] = [join(scratch, "tweets.parquet"), join(scratch, "out.parquet")];
  const user = new Int32Array(1_000_002).map((_, row) => row % 3);
  await inDatabase((database) => writeArrays(database, tweets, { user }));
  const query = sql`
    SELECT user, count(*) / (FROM everyone) AS share, count(*) OVER () AS sliced_with
    FROM tweets WHERE in_slice(user) GROUP BY user`;
  const task = featureTask(query, { first: sql`CREATE TABLE everyone AS SELECT count(*) FROM tweets` });
  await task({ inputs: { tweets }, outputs, args: {}, cpus: 1, scratch });
  const share = Math.fround(1 / 3);
  expect(await parquetRows(outputs)).toEqual([2, 1, 2].map((sliced_with, user) => ({ user, share, sliced_with })));
});

test("exact sums do not depend on the order of their terms", async () => {
  const difference = (sum) => sql`(
    (SELECT ${sum}(x) FROM unnest([0.1, 0.2, 0.3]::DOUBLE[]) AS terms(x)) -
    (SELECT ${sum}(x) FROM unnest([0.3, 0.2, 0.1]::DOUBLE[]) AS terms(x)))`;
  const query = sql`SELECT 0 AS row, ${difference(sql`exact_sum`)} AS exact, ${difference(sql`sum`)} <> 0 AS differs`;
  expect(await runFeature(query)).toEqual([{ row: 0, exact: 0, differs: 1 }]);
});

test.each([
  [sql`SELECT 1 AS x`, 'exactly one of "row" and "user"'],
  [sql`SELECT row, 1 AS x, 2 AS X FROM tweets`, 'two columns named "x"'],
  [sql`SELECT row, 'a' AS x FROM tweets`, '"x" is VARCHAR'],
  [sql`SELECT row, retweets FROM tweets`, '"retweets" not found'],
])("a faulty feature query is explained (%#)", (query, message) => expect(runFeature(query)).rejects.toThrow(message));
