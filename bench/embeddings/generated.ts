// Generated inputs with a known structure: documents on planted topics, and a matrix shaped like sentence vectors.
import type { Documents } from "retweet-dag/ml/documents";
import { Random } from "retweet-dag/ml/random";
import type { DenseMatrix, SparseMatrix } from "retweet-dag/ml/svd";
import { type Judge, neighbourPurity } from "./quality.ts";

/**
 * Token t and document d belong to the topics t % topics and d % topics. Lengths and word frequencies are skewed, and
 * a share `noise` of the words comes from any topic.
 */
export function plantedTopics({ documents = 1000, words = 500, topics = 10, meanLength = 16, noise = 0.4 }): Documents {
  const random = new Random(1);
  const offsets = new Int32Array(documents + 1);
  const tokens: number[] = [];
  for (let document = 0; document < documents; document++) {
    for (let left = 2 - (meanLength - 2.5) * Math.log(1 - random.uniform()); left > 0; left--) {
      const topic = random.uniform() < noise ? random.below(topics) : document % topics;
      const rank = Math.floor((words / topics + 1) ** random.uniform()) - 1;
      tokens.push(rank * topics + topic);
    }
    offsets[document + 1] = tokens.length;
  }
  return { offsets, tokens: Int32Array.from(tokens) };
}

export function byPlantedTopic(topics: number): Judge {
  return { name: "purity", score: (vectors) => neighbourPurity(vectors, (id) => id % topics) };
}

/** Rows share a large mean, and vary less and less along further directions. */
export function sentenceLikeMatrix(rows: number, width: number): DenseMatrix {
  const random = new Random(1);
  const values = new Float32Array(rows * width);
  for (let at = 0; at < values.length; at++) {
    const column = at % width;
    values[at] = 0.05 + (random.uniform() - 0.5) / Math.sqrt(1 + column) + (column > 0 ? 0.3 * values[at - 1] : 0);
  }
  return { width, values };
}

/** A row for each document, with the count of each token. */
export function tokenCounts({ offsets, tokens }: Documents): SparseMatrix {
  const starts = [0];
  const columns: number[] = [];
  const values: number[] = [];
  for (let row = 1; row < offsets.length; row++) {
    const sorted = tokens.slice(offsets[row - 1], offsets[row]).sort();
    for (const [at, token] of sorted.entries()) {
      if (at > 0 && token === sorted[at - 1]) values[values.length - 1]++;
      else values[columns.push(token) - 1] = 1;
    }
    starts.push(columns.length);
  }
  const width = tokens.reduce((widest, token) => Math.max(widest, token + 1), 0);
  return {
    width,
    offsets: Int32Array.from(starts),
    columns: Int32Array.from(columns),
    values: Float32Array.from(values),
  };
}
