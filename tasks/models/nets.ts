// 4.2: the CNN and the embedding net, and the attention model that goes beyond the paper.
import { type NetOptions, trainNet } from "retweet-dag/ml/nets/regressor";
import { isInFamilies } from "./columns.ts";
import { modelTask } from "./model.ts";

/** The CNN convolves these. The nets learn embeddings of their own, and read no other learned ones. */
const CONVOLVED = ["word2vec-entities", "word2vec-hashtags", "word2vec-mentions", "biggraph-uh"];
const LEARNED = ["word2vec", "doc2vec", "bert", "biggraph", "node2vec"];

type Settings = Omit<NetOptions, "trainRows">;

const reads = (family: string, { kind }: Settings) =>
  !isInFamilies(family, LEARNED) || (kind === "cnn" && CONVOLVED.includes(family));

export default modelTask<Settings>(async (problem) => {
  const { rows, table, columns, labels, weights, length, settings, seed, progress, checkpoint } = problem;
  const namesWhere = (keep: (family: string) => boolean) =>
    columns.filter(({ family, categorical }) => !categorical && keep(family)).map(({ name }) => name);
  const calendar = (name: string) => new Int32Array(rows.read(name, "Uint8Array"));

  const data = {
    table,
    labels,
    weights,
    initial: problem.baseline,
    numbers: namesWhere((family) => !isInFamilies(family, LEARNED)),
    blocks: CONVOLVED.map((name) => namesWhere((family) => family === name)).filter((block) => block.length > 0),
    categories: {
      hour: calendar("hour"),
      weekday: calendar("weekday"),
      month: calendar("month"),
      user: rows.read("user", "Int32Array"),
      hashtag: rows.firstTokens("hashtags"),
      entity: rows.firstTokens("entities"),
    },
    tokens: Object.fromEntries(
      ["entities", "hashtags", "mentions", "domains"].map((kind) => [kind, rows.tokens(kind)]),
    ),
  };
  const stopping = length === undefined ? { validationRows: problem.choose } : { epochs: length };
  const net = await trainNet(data, { ...settings, ...stopping, seed, trainRows: problem.fit, progress, checkpoint });
  return {
    predictions: await net.predict(problem.predict),
    length: net.epochs,
    curve: net.curve.map(({ epoch, train, validation }) => ({ step: epoch, training: train, validation })),
  };
}, reads);
