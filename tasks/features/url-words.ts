// Section 3.1.4: the counts of the words in a tweet's URLs, reduced by truncated SVD.
import type { Task } from "retweet-dag";
import { fitSvd, project } from "retweet-dag/ml/svd";
import { withDatabase } from "retweet-dag/table/database";
import { writeArrays } from "retweet-dag/table/from-arrays";
import { parquet, sql } from "retweet-dag/table/sql";
import { readArrays } from "retweet-dag/table/to-arrays";

type Inputs = { tokens: string; vocabulary: string };
type Args = { size: number; vocabulary: number; seed: number };

// One line for each occurrence: the products add up a row's repeats.
const wordOccurrences = (inputs: Inputs, limit: number) => sql`
  WITH words AS (
      SELECT token, count, unnest(regexp_extract_all(lower(text), '\w\w+')) AS text FROM ${parquet(inputs.vocabulary)}
    ),
    commonest AS (SELECT text, sum(count) AS uses FROM words GROUP BY text ORDER BY uses DESC, text LIMIT ${limit}),
    numbered AS (SELECT text, row_number() OVER (ORDER BY uses DESC, text) - 1 AS word FROM commonest)
  SELECT row, word::INTEGER AS word FROM words JOIN numbered USING (text) JOIN ${parquet(inputs.tokens)} USING (token)
  ORDER BY row, word`;

const urlWords: Task<Inputs, string, Args> = (context) =>
  withDatabase(context, async (database) => {
    const { inputs, outputs, args } = context;
    const query = wordOccurrences(inputs, args.vocabulary);
    const { row, word } = await readArrays(database, query, { row: Int32Array, word: Int32Array });
    const starts: number[] = [];
    let width = 1;
    for (let index = 0; index < row.length; index++) {
      if (index === 0 || row[index] !== row[index - 1]) starts.push(index);
      width = Math.max(width, word[index] + 1);
    }
    const offsets = Int32Array.from(starts.concat(row.length));
    const counts = { width, offsets, columns: word, values: new Float32Array(word.length).fill(1) };
    const values = project(fitSvd(counts, { size: args.size, seed: args.seed }), counts);
    await writeArrays(database, outputs, {
      row: offsets.subarray(0, -1).map((start) => row[start]),
      url_words: { values, width: args.size },
    });
  });

export default urlWords;
