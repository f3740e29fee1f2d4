// The columns of TweetsCOV19, and how each is read.
import { type Field, optional, text, time, wholeNumber } from "retweet-dag/table/fields";
import { type Sql, sql } from "retweet-dag/table/sql";

export const publicLayout = [
  "tweet_id",
  "username",
  "timestamp",
  "#followers",
  "#friends",
  "#retweets",
  "#favorites",
  "entities",
  "sentiment",
  "mentions",
  "hashtags",
  "urls",
];
export const competitionLayout = publicLayout.filter((name) => name !== "#retweets");
export const urlEnd = ":-:";
/** A folder that holds this file was made by the sample generator. */
export const generatedMarker = "GENERATED.txt";

const isEmptyList = (cell: Sql) => sql`${cell} IN ('', 'null;')`;

function list(column: string, separator: string): Field {
  return {
    column,
    expected: "a list",
    parse: (cell) => sql`if(${isEmptyList(cell)}, [],
      list_filter(string_split(${cell}, ${separator}), lambda item: NOT ${isEmptyList(sql`item`)}))`,
  };
}

// A surface form may itself hold `:` or `;`, so each entity is read from its score backwards.
const entities: Field = {
  column: "entities",
  expected: "a list of surface:Title:score;",
  parse: (cell) => sql`CASE
    WHEN ${isEmptyList(cell)} THEN []
    WHEN regexp_matches(${cell}, ':[^:;]+:-?\d[^:;]*;?$') THEN string_split(${cell}, ';')
      .list_transform(lambda entity: string_split(entity, ':'))
      .list_filter(lambda parts: len(parts) > 2 AND try_cast(parts[-1] AS DOUBLE) IS NOT NULL)
      .list_transform(lambda parts: parts[-2])
  END`,
};

const sentiment: Field = {
  column: "sentiment",
  expected: 'a sentiment such as "2 -1": 1 to 5, then -1 to -5',
  parse: (cell) => sql`if(regexp_full_match(${cell}, '[1-5] +-[1-5]'),
    {positive: ${cell}[1]::INTEGER, negative: ${cell}[-1]::INTEGER}, NULL)`,
};

export const tweetFields = {
  username: text("username"),
  time: time("timestamp"),
  followers: wholeNumber("followers"),
  friends: wholeNumber("friends"),
  favorites: wholeNumber("favorites"),
  entities,
  sentiment,
  mentions: list("mentions", " "),
  hashtags: list("hashtags", " "),
  urls: list("urls", urlEnd),
};

export function retweets(column: Field["column"]): Field {
  const { parse } = wholeNumber(column);
  return {
    column,
    expected: "a count of retweets",
    parse: (cell) => sql`if(prefix(${cell}, '-'), NULL, ${parse(cell)})`,
  };
}

export const publicFields = { ...tweetFields, retweets: optional(retweets("retweets")) };
