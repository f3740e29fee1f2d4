// Sections 3.1.2 and 3.1.4: how many distinct tokens of each kind a user has written.
import { featureTask } from "retweet-dag/table/feature";
import { identifier, joinSql, sql } from "retweet-dag/table/sql";

const kinds = ["hashtags", "mentions", "entities", "urls", "domains"];

const columns = kinds.map(
  (kind) => sql`coalesce(${identifier(kind)}.count, 0) AS ${identifier(`user_distinct_${kind}`)}`,
);
const joins = kinds.map(
  (kind) => sql`
    LEFT JOIN (SELECT user, count(DISTINCT token) AS count FROM ${identifier(kind)} GROUP BY user)
    AS ${identifier(kind)} USING (user)`,
);

export default featureTask(sql`
  SELECT user, ${joinSql(columns)} FROM (SELECT DISTINCT user FROM tweets) ${joinSql(joins, sql``)}`);
