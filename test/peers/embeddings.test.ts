// Quality beside gensim, PecanPy, PyTorch-BigGraph and scikit-learn. Speed is measured by the benchmarks.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { trainWord2vec } from "retweet-dag/ml/word2vec";
import { word2vecFile } from "retweet-dag/ml/word2vec/format";
import { expect, test } from "vitest";
import {
  besideBigGraph,
  besideGensim,
  besidePecanPy,
  besideScikitLearn,
  runPeer,
} from "../../bench/embeddings/contenders.ts";
import { byPlantedTopic, plantedTopics, sentenceLikeMatrix, tokenCounts } from "../../bench/embeddings/generated.ts";
import { workFolder } from "../../bench/measure.ts";

const corpus = plantedTopics({ documents: 5000, words: 2000, topics: 20 });
const graph = plantedTopics({ documents: 3000, words: 1000, topics: 10, meanLength: 20, noise: 0.2 });

async function expectAsGood({ ours, peers }, { within, floor }) {
  const peer = Object.values(peers).at(-1)().quality;
  expect(peer).toBeGreaterThan(floor);
  expect((await ours()).quality).toBeGreaterThan(peer - within);
}

test.each(["skip-gram", "cbow", "dm", "dbow"])("%s is as pure as gensim's", (architecture) =>
  expectAsGood(besideGensim(corpus, architecture, 1, byPlantedTopic(20)), { within: 0.02, floor: 0.3 }),
);

test("node2vec predicts links as well as PecanPy", () =>
  expectAsGood(besidePecanPy(graph, { p: 2, q: 0.5, walks: 6, threads: 1 }), { within: 0.01, floor: 0.6 }));

test("biggraph predicts links as well as PyTorch-BigGraph", () =>
  expectAsGood(besideBigGraph(graph, { epochs: 5, threads: 1 }), { within: 0.01, floor: 0.6 }));

test.each([
  ["sparse", tokenCounts(corpus), 5],
  ["dense", sentenceLikeMatrix(3000, 384), 55],
])("the singular values of a %s matrix are within one per cent of the exact ones", async (_, matrix, size) => {
  expect((await besideScikitLearn(matrix, size, 1).ours()).quality).toBeLessThan(0.01);
});

test.each([false, true])("gensim loads saved vectors (binary: %s)", async (binary) => {
  const vectors = trainWord2vec(plantedTopics({ documents: 50 }), { size: 5 });
  const words = Array.from({ length: 500 }, (_, token) => `covidー${token}`);
  const path = join(workFolder("embeddings"), "saved");
  await writeFile(path, word2vecFile(vectors, words, { binary }));
  const { result } = runPeer("trees", { peer: "load_word2vec", path, binary, words, threads: 1 }, {});
  expect([[...result.ids], [...result.values]]).toEqual([[...vectors.ids], [...vectors.values]]);
});
