// Sections 3.1.1, 3.1.2 and 3.1.4: statistics over all of a user's tweets, and the variety of their tokens.
import { featureTask } from "retweet-dag/table/feature";
import { identifier, joinSql, sql } from "retweet-dag/table/sql";

const aggregates = {
  sum: sql`sum`,
  mean: sql`avg`,
  median: sql`median`,
  min: sql`min`,
  max: sql`max`,
  std: sql`exact_stddev`,
};

function statistic(column: string, name: string, aggregate = aggregates[name as keyof typeof aggregates]) {
  return sql`${aggregate}(${identifier(column)}) AS ${identifier(`user_${column}_${name}`)}`;
}

const counts = ["followers", "friends", "favorites"].flatMap((column) =>
  Object.keys(aggregates).map((name) => statistic(column, name)),
);

const sentiments = ["positive", "negative"].flatMap((column) => [
  statistic(column, "mean"),
  statistic(column, "std"),
  ...[1, 2, 3, 4, 5].map(
    (value) => sql`count(nullif(${identifier(column)} = ${value}, false)) AS ${identifier(`user_${column}_${value}`)}`,
  ),
]);

const kinds = ["hashtags", "mentions", "entities", "urls", "domains"];
const variety = kinds.map(
  (kind) => sql`coalesce(${identifier(kind)}.count, 0) AS ${identifier(`user_distinct_${kind}`)}`,
);
const distinctTokens = kinds.map(
  (kind) => sql`
    LEFT JOIN (SELECT user, count(DISTINCT token) AS count FROM ${identifier(kind)} WHERE in_slice(user) GROUP BY user)
    AS ${identifier(kind)} USING (user)`,
);

export default featureTask(sql`
  WITH statistics AS (
    SELECT user, count(*) AS user_tweets,
      bit_count(bit_or(1 << hour(time))) AS user_hours,
      (epoch(max(time)) - epoch(min(time))) / nullif(count(*) - 1, 0) AS user_mean_gap,
      ${joinSql([...counts, ...sentiments])}
    FROM tweets WHERE in_slice(user) GROUP BY user
  )
  SELECT statistics.*, ${joinSql(variety)} FROM statistics ${joinSql(distinctTokens, sql``)}`);
