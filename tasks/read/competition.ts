// Reads a folder in the competition's layout.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "retweet-dag";
import type { Database } from "retweet-dag/table/database";
import { identifier, joinSql, type Sql, sql } from "retweet-dag/table/sql";
import { openTable, type UserTable } from "retweet-dag/table/user-table";
import { competitionLayout, retweets, tweetFields } from "./columns.ts";

function findFile(folder: string, stem: string): string | undefined {
  const pattern = new RegExp(`^${stem}(\\.(csv|tsv|txt|parquet))?(\\.gz)?$`, "i");
  const found = readdirSync(folder).filter((name) => name.includes(".") && pattern.test(name));
  if (found.length > 1) throw new InputError(`${folder}: ${found.sort().join(" and ")} are the same table; keep one`);
  return found[0] && join(folder, found[0]);
}

function missing(folder: string, name: string): never {
  throw new InputError(
    `${join(folder, name)}: no such file. A folder needs train.data, train.solution, validation.data and test.data; ` +
      "for the public layout, give a file or a glob",
  );
}

/** test.data has no tweet_id. */
function layoutsOf(folder: string, split: string): string[][] {
  const names = findFile(folder, "feature\\.name");
  const full = (names && readFileSync(names, "utf8").match(/[\w#]+/g)) || competitionLayout;
  const short = full.filter((name) => name.toLowerCase() !== "tweet_id");
  return split === "test" ? [short, full] : [full, short];
}

/** Loads one label for each of the `rows` tweets of `tweets`. */
async function loadLabels(database: Database, path: string, name: string, tweets: UserTable, rows: number) {
  const table = await openTable(database, path, { layouts: [["retweets"]] });
  const labels = (await table.load(name, { retweets: retweets(table.columns.length === 1 ? 0 : "retweets") })).rows;
  const counts = `${path} has ${labels} labels, but ${tweets.path} has ${rows} tweets`;
  if (labels < rows) throw await tweets.error(labels, `this tweet has no label: ${counts}`);
  if (labels > rows) throw await table.error(rows, `this label has no tweet: ${counts}`);
}

/** Returns a query of `row`, `split`, the tweet's fields and `retweets`. */
export async function readCompetition(database: Database, folder: string): Promise<Sql> {
  const files = ["train", "validation", "test"].map((split) => ({
    split,
    data: findFile(folder, `${split}(\\.data)?`) ?? missing(folder, `${split}.data`),
    solution: findFile(folder, `${split}\\.solution`) ?? (split === "train" && missing(folder, "train.solution")),
  }));
  const sizes = await database.sideBySide(files, async (reader, { split, data, solution }) => {
    const table = await openTable(reader, data, { layouts: layoutsOf(folder, split) });
    const { rows } = await table.load(split, tweetFields);
    if (rows === 0) throw new InputError(`${data}: the file holds no tweets`);
    if (solution) await loadLabels(reader, solution, `${split}_labels`, table, rows);
    return rows;
  });
  const parts = files.map(({ split, solution }, index) => {
    const firstRow = sizes.slice(0, index).reduce((sum, size) => sum + size, 0);
    const tweets = solution
      ? sql`${identifier(split)} LEFT JOIN ${identifier(`${split}_labels`)} USING (record)`
      : sql`(SELECT *, NULL::INTEGER AS retweets FROM ${identifier(split)})`;
    return sql`SELECT ${firstRow} + record AS row, ${split} AS split, * FROM ${tweets}`;
  });
  return joinSql(parts, sql` UNION ALL `);
}
