// Reads files in the public TweetsCOV19 layout, and divides them by time.
import { InputError } from "retweet-dag";
import type { Database } from "retweet-dag/table/database";
import { time } from "retweet-dag/table/fields";
import { joinSql, type Sql, sql } from "retweet-dag/table/sql";
import { openTable, type UserTable } from "retweet-dag/table/user-table";
import { publicFields, publicLayout, urlEnd } from "./columns.ts";

/** Each part is a share of all tweets, or the date that it begins on. */
export type Split = Record<"validation" | "test", number | string>;

/** How many tweets a part takes, given how many the later part took. */
async function sizeOf(database: Database, split: Split, part: keyof Split, total: number, later: number) {
  const value = split[part];
  const setting = `split.${part} is ${JSON.stringify(value)}`;
  const start = time(part).parse(sql`${String(value)}::VARCHAR`);
  const [{ isDate, since, first, last }] = await database.rows<Record<string, number | string>>(sql`
    SELECT ${start} IS NOT NULL AS isDate, count(*) FILTER (time >= ${start}) AS since,
      min(time)::VARCHAR AS first, max(time)::VARCHAR AS last FROM unsplit`);
  const isShare = typeof value === "number" && value > 0 && value < 1;
  if (!isShare && !isDate) {
    throw new InputError(`${setting}, but must be a share between 0 and 1, or a date such as 2020-05-01`);
  }
  const size = isShare ? Math.max(1, Math.round(value * total)) : Number(since) - later;
  if (size <= 0 || size + later >= total) {
    const empty = size <= 0 ? part : "training";
    throw new InputError(`${setting}, which leaves no ${empty} tweets among the ${total} from ${first} to ${last}`);
  }
  return size;
}

/** Returns a query of `row`, `split`, the tweet's fields and `retweets`, and the number of 13-field lines. */
export async function readPublic(database: Database, paths: string[], split: Split) {
  const tables: UserTable[] = [];
  const parts: Sql[] = [];
  let total = 0;
  let folded = 0;
  for (const [file, path] of paths.entries()) {
    const table = await openTable(database, path, { layouts: [publicLayout], foldSurplus: urlEnd });
    const loaded = await table.load(`file_${file}`, publicFields);
    if (loaded.rows === 0) throw new InputError(`${path}: the file holds no tweets`);
    if (loaded.folded > 0) console.log(`${path}: lines whose surplus field was added to the URLs: ${loaded.folded}`);
    tables.push(table);
    parts.push(sql`SELECT ${file} AS file, ${total} + record AS place, * FROM file_${file}`);
    total += loaded.rows;
    folded += loaded.folded;
  }
  await database.run(sql`CREATE VIEW unsplit AS ${joinSql(parts, sql` UNION ALL `)}`);

  const test = await sizeOf(database, split, "test", total, 0);
  const validation = await sizeOf(database, split, "validation", total, test);
  await database.run(sql`
    CREATE TABLE places AS
    WITH ranked AS (SELECT place, row_number() OVER (ORDER BY time DESC, place DESC) AS recency FROM unsplit),
      parted AS (SELECT place, (recency <= ${test})::INTEGER + (recency <= ${test + validation})::INTEGER AS part FROM ranked)
    SELECT place, row_number() OVER (ORDER BY part, place) - 1 AS row, ['train', 'validation', 'test'][part + 1] AS split
    FROM parted`);
  const tweets = sql`FROM unsplit JOIN places USING (place)`;

  const [unlabelled] = await database.rows<{ file: number; record: number }>(
    sql`SELECT file, record ${tweets} WHERE split = 'train' AND retweets IS NULL ORDER BY place LIMIT 1`,
  );
  if (unlabelled) throw await tables[unlabelled.file].error(unlabelled.record, "a training tweet has no retweet count");
  return { tweets, folded };
}
