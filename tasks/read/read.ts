// Reads either layout of TweetsCOV19 into one table of tweets, with the labels kept apart from it.
import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, type Task } from "retweet-dag";
import { withDatabase } from "retweet-dag/table/database";
import { writeParquet } from "retweet-dag/table/parquet";
import { parquet, sql } from "retweet-dag/table/sql";
import { generatedMarker } from "./columns.ts";
import { readCompetition } from "./competition.ts";
import { readPublic, type Split } from "./public.ts";

type Outputs = Record<"tweets" | "labels" | "answers" | "about", string>;

// Users are numbered in order of appearance.
const tweetTable = sql`
  WITH users AS (SELECT username, row_number() OVER (ORDER BY min(row)) - 1 AS user FROM input GROUP BY username)
  SELECT row::INTEGER AS row, split, user::INTEGER AS user, time, followers, friends, favorites,
    sentiment.positive, sentiment.negative, entities, mentions, hashtags, urls
  FROM input JOIN users USING (username)`;

const read: Task<{ data: string | string[] }, Outputs, { split: Split }> = ({ inputs, outputs, args, cpus, scratch }) =>
  withDatabase({ cpus, scratch, memory: "5GB" }, async (database) => {
    const paths = [inputs.data].flat();
    const folder = paths.find((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
    if (folder && paths.length > 1) throw new InputError(`${folder} is a folder, so it must be the only data`);
    const { tweets, folded } = folder
      ? { tweets: await readCompetition(database, folder), folded: 0 }
      : await readPublic(database, paths, args.split);
    await database.run(sql`CREATE VIEW input AS ${tweets}`);

    const labels = sql`SELECT row::INTEGER AS row, retweets FROM input WHERE retweets IS NOT NULL`;
    await writeParquet(database, outputs.tweets, tweetTable, ["row"]);
    await writeParquet(database, outputs.labels, sql`${labels} AND split = 'train'`, ["row"]);
    await writeParquet(database, outputs.answers, sql`${labels} AND split <> 'train'`, ["row"]);

    const [counts] = await database.rows(sql`
      SELECT count(*) AS tweets, max(user) + 1 AS users, count(*) FILTER (split = 'train') AS train,
        count(*) FILTER (split = 'validation') AS validation, count(*) FILTER (split = 'test') AS test
      FROM ${parquet(outputs.tweets)}`);
    const generated = folder !== undefined && existsSync(join(folder, generatedMarker));
    writeFileSync(outputs.about, `${JSON.stringify({ generated, ...counts, foldedLines: folded }, null, 2)}\n`);
  });

export default read;
