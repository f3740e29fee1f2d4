// 3.1.3: doc2vec, where all of a user's entities form a document.
import type { Task } from "retweet-dag";
import { type Doc2vecOptions, trainDoc2vec } from "retweet-dag/ml/doc2vec";
import { readDocuments, writeUserVectors } from "./documents.ts";

const doc2vec: Task<string, string, { settings: Doc2vecOptions; seed: number }> = async (context) => {
  const { inputs, args, progress } = context;
  const documents = await readDocuments(context, inputs, args.seed);
  const vectors = trainDoc2vec(documents, { seed: args.seed, ...args.settings }, progress);
  await writeUserVectors(context, "doc2vec", documents.users, vectors);
};

export default doc2vec;
