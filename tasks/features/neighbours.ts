// Beyond the paper: a tweet against its author's other tweets, above all the one before and the one after.
import { featureTask } from "retweet-dag/table/feature";
import { sql } from "retweet-dag/table/sql";

export default featureTask(sql`
  WITH scaled AS NOT MATERIALIZED (
      SELECT row, user, epoch(time) AS seconds, followers::DOUBLE AS followers, friends::DOUBLE AS friends,
        ln(1.0 + greatest(favorites, 0)) AS liking, ln(1.0 + greatest(followers, 0)) AS reach
      FROM tweets
    ),
    authors AS (
      SELECT user, nullif(count(*) - 1, 0) AS others, exact_sum(liking) AS all_liking,
        count(nullif(liking, 0)) AS all_liked, exact_avg(reach) AS usual_reach
      FROM scaled GROUP BY user
    ),
    beside AS (
      SELECT row, user, liking, reach,
        liking - lag(liking) OVER timeline AS favorites_over_previous,
        liking - lead(liking) OVER timeline AS favorites_over_next,
        seconds - lag(seconds) OVER timeline AS gap_previous,
        lead(seconds) OVER timeline - seconds AS gap_next,
        followers - lag(followers) OVER timeline AS followers_change_previous,
        lead(followers) OVER timeline - followers AS followers_change_next,
        friends - lag(friends) OVER timeline AS friends_change_previous,
        lead(friends) OVER timeline - friends AS friends_change_next
      FROM scaled WINDOW timeline AS (PARTITION BY user ORDER BY seconds, row)
    )
  SELECT beside.* EXCLUDE (user, liking, reach),
    least(gap_previous, gap_next) AS gap_nearest,
    (all_liking - liking) / others AS others_favorites,
    liking - others_favorites AS favorites_over_usual,
    (all_liked - sign(liking)) / others AS others_liked_share,
    liking - reach AS favorites_over_followers,
    reach - usual_reach AS followers_over_usual
  FROM beside JOIN authors USING (user)`);
