// Section 3.1.2: the number of tweets that a tweet's hashtags, mentions and entities occur in.
import { featureTask } from "retweet-dag/table/feature";
import { sql } from "retweet-dag/table/sql";
import { frequencies } from "./frequency.ts";

export default featureTask(sql`
  FROM ${frequencies("hashtags")}
  FULL JOIN ${frequencies("mentions")} USING (row)
  FULL JOIN ${frequencies("entities")} USING (row)`);
