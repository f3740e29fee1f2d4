// 3.1.3: BERT's vectors, reduced by truncated SVD.
import type { Task } from "retweet-dag";
import { fitSvd, project } from "retweet-dag/ml/svd";
import { type ReductionInputs, writeReduction } from "./bert-vectors.ts";

const task: Task<ReductionInputs, string, { size: number; seed: number }> = (context) =>
  writeReduction(context, "bert_svd", (sample) => {
    const threads = context.cpus;
    const svd = fitSvd(sample, { ...context.args, threads });
    return (vectors) => project(svd, vectors, { threads });
  });
export default task;
