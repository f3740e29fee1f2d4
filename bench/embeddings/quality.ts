// How good vectors are: neighbour purity, and the AUC of telling held-out pairs from mismatched ones.
import type { Documents } from "retweet-dag/ml/documents";
import type { Embedding } from "retweet-dag/ml/embedding/table";
import { graphOfDocuments } from "retweet-dag/ml/graph";
import { Random } from "retweet-dag/ml/random";

export interface Pairs {
  sources: Int32Array;
  targets: Int32Array;
}

export interface Judge {
  name: string;
  score(vectors: Embedding): number;
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at] * b[at];
  return sum;
}

function vectorsById({ ids, width, values }: Embedding, wanted: Set<number>, normalise: boolean) {
  const vectors = new Map<number, Float32Array>();
  ids.forEach((id, row) => {
    if (!wanted.has(id)) return;
    const vector = values.subarray(row * width, (row + 1) * width);
    const length = normalise ? Math.sqrt(dot(vector, vector)) : 1;
    vectors.set(
      id,
      vector.map((value) => value / length),
    );
  });
  return vectors;
}

/** The share of the 10 nearest vectors, by cosine, that have the same label. Taken on a fixed sample of the ids. */
export function neighbourPurity(embedding: Embedding, labelOf: (id: number) => number): number {
  const sample = [...new Random(1).shuffle(embedding.ids.toSorted()).subarray(0, 3000)];
  const vectors = vectorsById(embedding, new Set(sample), true);
  const queries = sample.slice(0, 1000);
  let same = 0;
  for (const query of queries) {
    const own = vectors.get(query) as Float32Array;
    const others = sample.filter((id) => id !== query);
    const cosines = Float64Array.from(others, (id) => dot(own, vectors.get(id) as Float32Array));
    for (let found = 0; found < 10; found++) {
      const nearest = cosines.indexOf(Math.max(...cosines));
      cosines[nearest] = -2;
      same += Number(labelOf(others[nearest]) === labelOf(query));
    }
  }
  return same / (10 * queries.length);
}

/** Mismatched pairs have their targets shuffled, so that popularity alone scores 0.5. */
export function pairAuc(embedding: Embedding, { sources, targets }: Pairs, by: "cosine" | "dot"): number {
  const vectors = vectorsById(embedding, new Set([...sources, ...targets]), by === "cosine");
  const known = [...sources.keys()].filter((pair) => vectors.has(sources[pair]) && vectors.has(targets[pair]));
  const score = (source: number, target: number) =>
    dot(vectors.get(sources[source]) as Float32Array, vectors.get(targets[target]) as Float32Array);
  const real = Float64Array.from(known, (pair) => score(pair, pair)).sort();
  const mismatched = Float64Array.from(new Random(1).shuffle([...known]), (other, at) =>
    score(known[at], other),
  ).sort();
  let wins = 0;
  let beaten = 0;
  for (const value of real) {
    while (mismatched[beaten] < value) beaten++;
    wins += beaten;
  }
  return wins / known.length ** 2;
}

/** The graph that joins documents to their tokens, with a tenth of its edges held out. */
export function splitEdges(documents: Documents): { nodes: number; kept: Pairs; heldOut: Pairs } {
  const { nodes, offsets, neighbours } = graphOfDocuments(documents);
  const random = new Random(1);
  const parts: number[][][] = [
    [[], []],
    [[], []],
  ];
  for (let node = 0; node < documents.offsets.length - 1; node++) {
    for (let at = offsets[node]; at < offsets[node + 1]; at++) {
      const [sources, targets] = parts[Number(random.uniform() < 0.1)];
      sources.push(node);
      targets.push(neighbours[at]);
    }
  }
  const [kept, heldOut] = parts.map(([sources, targets]) => ({
    sources: Int32Array.from(sources),
    targets: Int32Array.from(targets),
  }));
  return { nodes, kept, heldOut };
}
