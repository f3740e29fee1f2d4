// Each learner beside its Python peer, on the same input and settings. Both the benchmarks and the peer tests use them.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { trainBigGraph } from "retweet-dag/ml/biggraph";
import { trainDoc2vec } from "retweet-dag/ml/doc2vec";
import { type Documents, indexWords } from "retweet-dag/ml/documents";
import type { Embedding } from "retweet-dag/ml/embedding/table";
import { graphOfEdges } from "retweet-dag/ml/graph";
import { trainNode2vec } from "retweet-dag/ml/node2vec";
import { type DenseMatrix, fitSvd, project, type SparseMatrix } from "retweet-dag/ml/svd";
import { trainWord2vec } from "retweet-dag/ml/word2vec";
import { timed, workFolder } from "../measure.ts";
import { python } from "../python.ts";
import { type Judge, pairAuc, splitEdges } from "./quality.ts";

const size = 64;

/** Hands arrays to a peer as raw files, and takes its result back the same way. */
export function runPeer(set: string, request: object, arrays: Record<string, Int32Array | Float32Array>) {
  const folder = mkdtempSync(join(workFolder("embeddings"), "peer-"));
  try {
    for (const [name, array] of Object.entries(arrays)) writeFileSync(join(folder, name), array);
    const { seconds, width } = python<{ seconds: number; width: number }>(set, "embeddings.py", { ...request, folder });
    const read = (name: string) => new Uint8Array(readFileSync(join(folder, name))).buffer;
    return {
      seconds,
      result: { ids: new Int32Array(read("result.ids")), width, values: new Float32Array(read("result.values")) },
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

type Run = { seconds: number; result: Embedding };

function comparison(
  quality: string,
  score: (result: Embedding) => number,
  ours: () => Embedding,
  peers: Record<string, () => Run>,
) {
  const scored = ({ seconds, result }: Run) => ({ seconds, quality: score(result) });
  return {
    quality,
    ours: async () => scored(await timed(ours)),
    peers: Object.fromEntries(Object.entries(peers).map(([name, run]) => [name, () => scored(run())])),
  };
}

/** Both sides start from words as strings. Of gensim's two inputs, the file is written before the clock starts. */
export function besideGensim(
  { offsets, tokens }: Documents,
  architecture: "skip-gram" | "cbow" | "dm" | "dbow",
  threads: number,
  judge: Judge,
) {
  // At gensim's defaults, only skip-gram learns much from short documents, and there would be no quality to compare.
  const pace = { "skip-gram": [5, 0.025], cbow: [5, 0.1], dm: [10, 0.1], dbow: [10, 0.1] };
  const [epochs, learningRate] = pace[architecture];
  const settings = { size, window: 5, negatives: 5, minCount: 2, epochs, learningRate, threads };
  const sentences = Array.from(offsets.subarray(1), (end, index) =>
    Array.from(tokens.subarray(offsets[index], end), (token) => `w${token}`),
  );
  const ours = () => {
    const documents = indexWords(sentences);
    if (architecture === "dm" || architecture === "dbow") return trainDoc2vec(documents, { ...settings, architecture });
    const vectors = trainWord2vec(documents, { ...settings, architecture });
    return { ...vectors, ids: vectors.ids.map((id) => Number(documents.words[id].slice(1))) };
  };
  const gensim = (input: string) => () =>
    runPeer("trees", { peer: "gensim", input, architecture, ...settings }, { offsets, tokens });
  return comparison(judge.name, judge.score, ours, {
    "gensim, from lists": gensim("lists"),
    "gensim, from a file": gensim("file"),
  });
}

/** We start from a list of edges; PecanPy starts from its own sparse graph, with its walks already compiled. */
export function besidePecanPy(documents: Documents, options: { p: number; q: number; walks: number; threads: number }) {
  const settings = { size, length: 20, window: 5, ...options };
  const { nodes, kept, heldOut } = splitEdges(documents);
  return comparison(
    "link AUC",
    (vectors) => pairAuc(vectors, heldOut, "cosine"),
    () => trainNode2vec(graphOfEdges(nodes, kept.sources, kept.targets), settings),
    { PecanPy: () => runPeer("graphs", { peer: "pecanpy", ...settings }, { ...kept }) },
  );
}

export function besideBigGraph(documents: Documents, options: { epochs: number; threads: number }) {
  const settings = { size, batch: 48, margin: 0.1, learningRate: 0.03, ...options };
  const { nodes, kept, heldOut } = splitEdges(documents);
  return comparison(
    "link AUC",
    (vectors) => pairAuc(vectors, heldOut, "dot"),
    () => trainBigGraph(graphOfEdges(nodes, kept.sources, kept.targets), settings),
    { "PyTorch-BigGraph": () => runPeer("graphs", { peer: "biggraph", ...settings }, { ...kept }) },
  );
}

/** Fitting and projecting. Quality is the largest relative error of a singular value, against an exact solver. */
export function besideScikitLearn(matrix: SparseMatrix | DenseMatrix, size: number, threads: number) {
  const { width, ...arrays } = matrix;
  const exact = runPeer("trees", { peer: "exact_svd", size, width, threads: 2 }, arrays).result.values;
  return comparison(
    "worst error",
    ({ values }) => Math.max(...values.map((value, at) => Math.abs(value / exact[at] - 1))),
    () => {
      const svd = fitSvd(matrix, { size, threads });
      project(svd, matrix, { threads });
      return { ids: Int32Array.of(0), width: size, values: new Float32Array(svd.singularValues) };
    },
    { "scikit-learn": () => runPeer("trees", { peer: "svd", size, width, threads }, arrays) },
  );
}
