// Section 4.3: the author's mean followers and friends over their last 3, 5 and 10 tweets, this one included.
import { featureTask } from "retweet-dag/table/feature";
import { identifier, joinSql, sql } from "retweet-dag/table/sql";

const averages = ["followers", "friends"].flatMap((column) =>
  [3, 5, 10].map(
    (tweets) => sql`
      avg(${identifier(column)}) OVER (PARTITION BY user ORDER BY time, row ROWS ${tweets - 1} PRECEDING)
      AS ${identifier(`${column}_last_${tweets}`)}`,
  ),
);

export default featureTask(sql`SELECT row, ${joinSql(averages)} FROM tweets`);
