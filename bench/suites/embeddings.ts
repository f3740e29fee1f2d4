// Word, document and graph embeddings and the SVD, beside their Python peers on one and two threads.
import type { Comparison, Suite } from "../measure.ts";

const load = async () => ({
  ...(await import("../embeddings/contenders.ts")),
  ...(await import("../embeddings/generated.ts")),
  ...(await import("../embeddings/london.ts")),
});

const CORPUS = { documents: 30_000, words: 20_000, topics: 50 };
const GRAPH = { documents: 15_000, words: 5000, topics: 20, meanLength: 20, noise: 0.2 };

const suite: Suite = {};

for (const threads of [1, 2]) {
  const add = (
    name: string,
    prepare: (tools: Awaited<ReturnType<typeof load>>) => Comparison | Promise<Comparison>,
    repeats = 1,
  ) => {
    suite[`${name}, ${threads === 1 ? "one thread" : "two threads"}`] = async () => ({
      ...(await prepare(await load())),
      repeats,
    });
  };

  for (const architecture of ["skip-gram", "cbow"] as const) {
    add(`word2vec ${architecture}, london's mentions`, async ({ besideGensim, holdOutDocuments, londonDocuments }) => {
      const { kept, judge } = holdOutDocuments(await londonDocuments("mentions"));
      return besideGensim(kept, architecture, threads, judge);
    });
    add(`word2vec ${architecture}, generated`, ({ besideGensim, byPlantedTopic, plantedTopics }) =>
      besideGensim(plantedTopics(CORPUS), architecture, threads, byPlantedTopic(CORPUS.topics)),
    );
  }
  for (const architecture of ["dm", "dbow"] as const) {
    add(`doc2vec ${architecture}, london's entities`, async ({ besideGensim, byCommonestToken, londonDocuments }) => {
      const documents = await londonDocuments("entities");
      return besideGensim(documents, architecture, threads, byCommonestToken(documents));
    });
    add(`doc2vec ${architecture}, generated`, ({ besideGensim, byPlantedTopic, plantedTopics }) =>
      besideGensim(plantedTopics(CORPUS), architecture, threads, byPlantedTopic(CORPUS.topics)),
    );
  }

  // PecanPy's biased step reads all of a node's neighbours, so it is given no real hubs to walk through.
  add("node2vec, london's user-entity graph", async ({ besidePecanPy, londonDocuments }) =>
    besidePecanPy(await londonDocuments("entities"), { p: 1, q: 1, walks: 2, threads }),
  );
  add("node2vec biased, generated", ({ besidePecanPy, plantedTopics }) =>
    besidePecanPy(plantedTopics(GRAPH), { p: 2, q: 0.5, walks: 6, threads }),
  );
  add("biggraph, london's user-hashtag graph", async ({ besideBigGraph, londonDocuments }) =>
    besideBigGraph(await londonDocuments("hashtags"), { epochs: 5, threads }),
  );
  add("biggraph, generated", ({ besideBigGraph, plantedTopics }) =>
    besideBigGraph(plantedTopics({ ...GRAPH, documents: 50_000 }), { epochs: 3, threads }),
  );

  add("svd to 5, london's hashtag counts", async ({ besideScikitLearn, londonDocuments, tokenCounts }) =>
    besideScikitLearn(tokenCounts(await londonDocuments("hashtags")), 5, threads),
  );
  add("svd to 5, 500,000 generated sparse rows", ({ besideScikitLearn, plantedTopics, tokenCounts }) =>
    besideScikitLearn(
      tokenCounts(plantedTopics({ ...CORPUS, documents: 500_000, topics: 5, meanLength: 5 })),
      5,
      threads,
    ),
  );
  for (const [rows, width] of [
    [100_000, 384],
    [30_000, 1024],
  ]) {
    add(`svd to 55, generated ${rows} × ${width}`, ({ besideScikitLearn, sentenceLikeMatrix }) =>
      besideScikitLearn(sentenceLikeMatrix(rows, width), 55, threads),
    );
  }
}

export default suite;
