// Section 3.1.1: how busy the author, and everyone, was around the time of a tweet.
import { featureTask } from "retweet-dag/table/feature";
import { sql } from "retweet-dag/table/sql";

// As inner joins, these could be reordered into a far larger join of the counts with each other.
export default featureTask(sql`
  WITH timed AS NOT MATERIALIZED (
    SELECT row, user, date_trunc('month', time) AS month, time::DATE AS day, hour(time) AS hour FROM tweets
  )
  SELECT row, user_month_tweets, user_day_tweets, user_hour_tweets, hour_users
  FROM timed
  LEFT JOIN (SELECT user, month, count(*) AS user_month_tweets FROM timed GROUP BY ALL) USING (user, month)
  LEFT JOIN (SELECT user, day, count(*) AS user_day_tweets FROM timed GROUP BY ALL) USING (user, day)
  LEFT JOIN (SELECT user, hour, count(*) AS user_hour_tweets FROM timed GROUP BY ALL) USING (user, hour)
  LEFT JOIN (SELECT day, hour, count(DISTINCT user) AS hour_users FROM timed GROUP BY ALL) USING (day, hour)`);
