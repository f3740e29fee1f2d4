// Generates Dcard tables with the published class balance, and about as many event rows a post.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "retweet-dag";
import { Random } from "retweet-dag/ml/random";
import { withDatabase } from "retweet-dag/table/database";
import { arrayTable, type Columns } from "retweet-dag/table/from-arrays";
import { writeParquet } from "retweet-dag/table/parquet";
import { identifier, sql } from "retweet-dag/table/sql";
import { GENERATED_MARK } from "./data/about.ts";
import { EVENTS, LIKES, POPULAR } from "./data/dcard.ts";
import { whole } from "./settings.ts";

const SPLITS = [
  { name: "train", firstDay: 0, days: 214, popular: 0.0232 },
  { name: "test", firstDay: 214, days: 61, popular: 0.0199 },
] as const;
/** Of each kind of event, the median post's count in its first hour. */
const RATES = [0.022, 0.43, 0.88, 0.1];
/** Two more than the features may use. */
const HOURS = 12;
const MAX_POSTS = 5_000_000;

/** How busy the site is at an hour, from 0.4 to 1.6. */
const activity = (hour: number) => 1 + 0.6 * Math.cos((2 * Math.PI * (hour - 14)) / 24);

function poisson(random: Random, mean: number): number {
  if (mean > 30) return Math.max(0, Math.round(mean + Math.sqrt(mean) * random.normal()));
  let count = 0;
  for (let left = random.uniform() * Math.exp(mean) - 1, term = 1; left > 0 && count < 200; left -= term) {
    term *= mean / ++count;
  }
  return count;
}

function drawPosts(random: Random, count: number, { firstDay, days, popular }: (typeof SPLITS)[number]) {
  const hour = new Int32Array(count).map(() => {
    for (;;) {
      const candidate = 24 * firstDay + random.below(24 * days);
      if (1.6 * random.uniform() < activity(candidate)) return candidate;
    }
  });
  const appeal = new Float64Array(count).map(() => Math.exp(1.6 * random.normal()));
  const fading = new Float64Array(count).map(() => 0.72 + 0.2 * random.uniform());
  // Posts that fade slowly go further, and luck does the rest.
  const reach = appeal.map((value, post) => (value * Math.exp(0.55 * random.normal())) / (1 - fading[post]));
  const leastPopular = reach.toSorted()[count - Math.max(1, Math.round(popular * count))];
  const likes = new Int32Array(reach.map((value) => POPULAR * (value / leastPopular)));
  return { hour, appeal, fading, likes };
}

/** Only hours in which something happened have a row. */
function drawEvents(random: Random, posts: ReturnType<typeof drawPosts>, rate: number): Columns {
  const [post, hour, count] = [0, 1, 2].map(() => new Int32Array(posts.hour.length * HOURS));
  const byHour = Array.from({ length: 24 }, (_, hourOfDay) => activity(hourOfDay));
  let rows = 0;
  for (let at = 0; at < posts.hour.length; at++) {
    let mean = rate * posts.appeal[at] * Math.exp(0.5 * random.normal());
    for (let age = 0; age < HOURS; age++, mean *= posts.fading[at]) {
      post[rows] = at;
      hour[rows] = posts.hour[at] + age;
      count[rows] = poisson(random, mean * byHour[hour[rows] % 24]);
      if (count[rows] > 0) rows++;
    }
  }
  return { post: post.subarray(0, rows), hour: hour.subarray(0, rows), count: count.subarray(0, rows) };
}

const sample: Task<never, { folder: string }, { train: number; test: number; seed: number }> = (context) =>
  withDatabase(context, async (database) => {
    const { outputs, args } = context;
    mkdirSync(outputs.folder, { recursive: true });
    writeFileSync(join(outputs.folder, GENERATED_MARK), "These tables are generated. No real post is in them.\n");
    for (const [stream, split] of SPLITS.entries()) {
      const write = (table: string, last: string, columns: Columns) => {
        const query = sql`
          SELECT ${`${split.name}-`} || post AS post_key, TIMESTAMP '2019-04-01' + to_hours(hour) AS created_at_hour,
            count AS ${identifier(last)}, post
          FROM ${arrayTable(database, columns)}`;
        const path = join(outputs.folder, `${table}_${split.name}.parquet`);
        return writeParquet(database, path, query, ["post", "created_at_hour"], ["post"]);
      };
      const random = new Random(args.seed, stream);
      const posts = drawPosts(random, whole(`sample.${split.name}`, args[split.name], 1, MAX_POSTS), split);
      await write("posts", LIKES, { post: posts.hour.map((_, post) => post), hour: posts.hour, count: posts.likes });
      for (const [kind, table] of EVENTS.entries()) await write(table, "count", drawEvents(random, posts, RATES[kind]));
    }
  });

export default sample;
