// Section 3.1.4: a tweet's well-formed URLs, and how common they, their domains and their suffixes are.
import { featureTask } from "retweet-dag/table/feature";
import { sql } from "retweet-dag/table/sql";
import { frequencies } from "./frequency.ts";

export default featureTask(sql`
  WITH links AS (
    SELECT row, count(token) AS urls_well_formed, coalesce(bool_or(contains(text, 'twitter')), false) AS urls_twitter
    FROM tweets LEFT JOIN (domains JOIN domain_names USING (token)) USING (row)
    GROUP BY row
  )
  FROM links
  LEFT JOIN ${frequencies("urls")} USING (row)
  LEFT JOIN ${frequencies("domains")} USING (row)
  LEFT JOIN ${frequencies("suffixes")} USING (row)`);
