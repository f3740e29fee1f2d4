// 3.1.2, 3.1.3: word2vec of one kind of token, where all of a user's tokens form a sentence.
import { writeFile } from "node:fs/promises";
import type { Task } from "retweet-dag";
import { trainWord2vec, type Word2vecOptions } from "retweet-dag/ml/word2vec";
import { word2vecFile } from "retweet-dag/ml/word2vec/format";
import { withDatabase } from "retweet-dag/table/database";
import { writeArrays } from "retweet-dag/table/from-arrays";
import { parquet, sql } from "retweet-dag/table/sql";
import { readDocuments } from "./documents.ts";

const word2vec: Task<
  { tokens: string; vocabulary: string },
  { vectors: string; gensim: string },
  { settings: Word2vecOptions; seed: number }
> = async (context) => {
  const { inputs, outputs, args, progress } = context;
  const documents = await readDocuments(context, inputs.tokens, args.seed);
  const vectors = trainWord2vec(documents, { seed: args.seed, ...args.settings }, progress);

  await withDatabase(context, async (database) => {
    await writeArrays(database, outputs.vectors, { token: vectors.ids, vector: vectors });
    const words = await database.rows<{ text: string }>(sql`
      SELECT text FROM ${parquet(inputs.vocabulary)}
      WHERE token <= (SELECT max(token) FROM ${parquet(outputs.vectors)}) ORDER BY token`);
    await writeFile(
      outputs.gensim,
      word2vecFile(
        vectors,
        words.map(({ text }) => text),
        { binary: true },
      ),
    );
  });
};

export default word2vec;
