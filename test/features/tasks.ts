// Calls the token and feature tasks on a table of tweets.
import { join } from "node:path";
import tokens from "../../tasks/read/tokens.ts";
import { call } from "../read/tasks.ts";
import { scratchFolder } from "../table/scratch.ts";

export const kinds = ["entities", "mentions", "hashtags", "urls", "domains", "suffixes"];

export async function runTokens(tweets, folder, cpus = 1) {
  const data = { tweets, vocabulary: {} };
  for (const kind of kinds) {
    const outputs = { tokens: join(folder, kind), vocabulary: join(folder, `${kind}-vocabulary`) };
    await call(tokens, folder, { inputs: { tweets }, outputs, args: { kind }, cpus });
    data[kind] = outputs.tokens;
    data.vocabulary[kind] = outputs.vocabulary;
  }
  return data;
}

export async function runFeature(name, { vocabulary, ...tables }, args = {}, cpus = 1) {
  const { default: task } = await import(`../../tasks/features/${name}.ts`);
  const inputs =
    name === "url-words"
      ? { tokens: tables.urls, vocabulary: vocabulary.urls }
      : { ...tables, tokens: tables[args.kind ?? "urls"], domain_names: vocabulary.domains };
  const folder = scratchFolder();
  return call(task, folder, { inputs, outputs: join(folder, "features.parquet"), args, cpus });
}
