import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parquet, sql } from "../../src/table/sql.ts";
import sample from "../../tasks/read/sample.ts";
import { inDatabase, scratchFolder } from "../table/scratch.ts";
import { call, runRead } from "./tasks.ts";

function generate(tweets, seed) {
  const folder = scratchFolder();
  return call(sample, folder, { outputs: join(folder, "sample"), args: { tweets, seed } });
}

test("the seed decides the sample", async () => {
  const text = async (seed) => readFileSync(join(await generate(100, seed), "train.data"), "utf8");
  expect(await text(1)).toBe(await text(1));
  expect(await text(1)).not.toBe(await text(2));
});

test("a size that is no size is refused", () => expect(generate("many", 1)).rejects.toThrow("sample.tweets must be"));

test("the sample is labelled as generated, and has the competition's shape", async () => {
  const outputs = await runRead(await generate(40_000, 1));
  const about = JSON.parse(readFileSync(outputs.about, "utf8"));
  expect(about).toMatchObject({ generated: true, tweets: 40_000, validation: 3816, test: 3816 });
  const [shape] = await inDatabase((database) =>
    database.rows(sql`
      SELECT count(DISTINCT user) / count(*) AS users, avg((retweets = 0)::INT) AS unshared, avg(retweets) AS mean,
        avg((favorites = 0)::INT) FILTER (retweets = 0) AS unliked, max(time) AS last,
        corr(ln(1 + retweets), ln(1 + favorites)) AS favorites, corr(ln(1 + retweets), ln(1 + followers)) AS followers,
        corr(ln(1 + retweets), ln(1 + friends)) AS friends, avg(sign(len(hashtags))) AS hashtags,
        avg(sign(len(mentions))) AS mentions, avg(sign(len(urls))) AS urls, avg(sign(len(entities))) AS entities
      FROM ${parquet(outputs.tweets)} JOIN ${parquet(outputs.labels)} USING (row)`),
  );
  const published = { users: 0.45, unshared: 0.53, favorites: 0.96, followers: 0.57, friends: 0.2 };
  for (const [name, value] of Object.entries({
    ...published,
    hashtags: 0.3,
    mentions: 0.43,
    urls: 0.3,
    entities: 0.7,
  })) {
    expect(Math.abs(shape[name] - value), `${name} is ${shape[name]}`).toBeLessThan(0.03);
  }
  expect(shape.unliked).toBeGreaterThan(0.9);
  expect(Math.abs(Math.log(shape.mean / 36))).toBeLessThan(0.5);
  expect(shape.last.toISOString()).toMatch(/^2020-04-30/);
});
