// 3.1.3: BERT's vectors, reduced by an autoencoder.
import type { Task } from "retweet-dag";
import { trainAutoencoder } from "retweet-dag/ml/autoencoder";
import { type ReductionInputs, writeReduction } from "./bert-vectors.ts";

const task: Task<ReductionInputs, string, { size: number; epochs: number; seed: number }> = (context) =>
  writeReduction(context, "bert_autoencoder", async (sample) => {
    const { encode } = await trainAutoencoder(sample, { ...context.args, progress: context.progress });
    return ({ values }) => encode(values);
  });
export default task;
