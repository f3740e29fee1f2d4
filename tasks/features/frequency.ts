// How common a tweet's tokens are: shared by the tag and URL features.
import { identifier, type Sql, sql } from "retweet-dag/table/sql";

/** A table by `row`: the least, greatest and mean number of tweets that its distinct tokens occur in. */
export function frequencies(kind: string): Sql {
  const named = (statistic: string) => identifier(`${kind}_tweets_${statistic}`);
  return sql`(
    WITH uses AS (SELECT DISTINCT row, token FROM ${identifier(kind)})
    SELECT row, min(tweets) AS ${named("min")}, max(tweets) AS ${named("max")}, avg(tweets) AS ${named("mean")}
    FROM uses JOIN (SELECT token, count(*) AS tweets FROM uses GROUP BY token) USING (token)
    GROUP BY row)`;
}
