// Numbers one kind of token, and lists its occurrences.
import { InputError, type Task } from "retweet-dag";
import { type Database, withDatabase } from "retweet-dag/table/database";
import { writeParquet } from "retweet-dag/table/parquet";
import { identifier, parquet, type Sql, sql } from "retweet-dag/table/sql";

function items(tweets: string, column: string): Sql {
  const list = identifier(column);
  return sql`SELECT row, user, generate_subscripts(${list}, 1) AS position, unnest(${list}) AS text FROM ${parquet(tweets)}`;
}

/** The registered domain (bbc.co.uk) or public suffix (co.uk) of each well-formed URL. */
async function hostParts(database: Database, tweets: string, part: "domain" | "suffix"): Promise<Sql> {
  await database.run(sql`
    CREATE TABLE links AS SELECT row, user, position, lower(split_part(text, '/', 3)) AS host
    FROM (${items(tweets, "urls")}) WHERE regexp_matches(text, '(?i)^https?://')`);
  // Only two of the six kinds need the suffix list.
  const { hostTable } = await import("retweet-dag/table/hosts");
  const hosts = await hostTable(database, sql`FROM links`);
  return sql`SELECT row, user, position, ${identifier(part)} AS text FROM links JOIN ${hosts} USING (host)`;
}

async function occurrences(database: Database, tweets: string, kind: string): Promise<Sql> {
  if (kind === "entities" || kind === "urls") return items(tweets, kind);
  if (kind === "hashtags" || kind === "mentions") {
    return sql`SELECT * REPLACE (lower(text) AS text) FROM (${items(tweets, kind)})`;
  }
  if (kind === "domains") return hostParts(database, tweets, "domain");
  if (kind === "suffixes") return hostParts(database, tweets, "suffix");
  throw new InputError(`"${kind}" is not one of entities, mentions, hashtags, urls, domains and suffixes`);
}

const tokens: Task<{ tweets: string }, { tokens: string; vocabulary: string }, { kind: string }> = (context) =>
  withDatabase(context, async (database) => {
    const { inputs, outputs, args } = context;
    await database.run(sql`
      CREATE TABLE occurrences AS ${await occurrences(database, inputs.tweets, args.kind)};
      CREATE TABLE vocabulary AS
      SELECT (row_number() OVER (ORDER BY count(*) DESC, text) - 1)::INTEGER AS token, text, count(*)::INTEGER AS count
      FROM occurrences GROUP BY text`);
    const numbered = sql`SELECT row, user, token, position FROM occurrences JOIN vocabulary USING (text)`;
    await writeParquet(database, outputs.tokens, numbered, ["row", "position"], ["position"]);
    await writeParquet(database, outputs.vocabulary, sql`FROM vocabulary`, ["token"]);
  });

export default tokens;
