// Writes seeded, made-up tweets in the competition's layout.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, type Task } from "retweet-dag";
import { competitionLayout, generatedMarker } from "./columns.ts";
import { Simulation } from "./simulation.ts";

const limits = { least: 100, most: 100_000_000 };
/** The competition's share for each of validation and test. */
const laterShare = 0.0954;
const linesPerWrite = 2000;

const sample: Task<never, string, { tweets: number; seed: number }> = ({ outputs: folder, args, progress }) => {
  const { tweets, seed } = args;
  if (!Number.isInteger(tweets) || tweets < limits.least || tweets > limits.most) {
    throw new InputError(`sample.tweets must be a whole number from ${limits.least} to ${limits.most}, not ${tweets}`);
  }
  if (!Number.isInteger(seed)) throw new InputError(`sample.seed must be a whole number, not ${seed}`);
  mkdirSync(folder, { recursive: true });
  const write = (name: string, text: string) => writeFileSync(join(folder, name), text);
  write(generatedMarker, `${tweets} generated tweets, seed ${seed}. Scores on them say nothing about real data.\n`);
  write("feature.name", `${competitionLayout.join("\t")}\n`);

  const simulation = new Simulation(tweets, seed);
  const later = Math.round(tweets * laterShare);
  let done = 0;
  for (const split of ["train", "validation", "test"] as const) {
    const end = done + (split === "train" ? tweets - 2 * later : later);
    write(`${split}.data`, "");
    if (split === "train") write("train.solution", "");
    while (done < end) {
      let lines = "";
      let labels = "";
      for (const stop = Math.min(end, done + linesPerWrite); done < stop; done++) {
        const { fields, retweets } = simulation.tweet(split);
        lines += split === "test" ? `${fields}\n` : `1200000${100_000_000_000 + done}\t${fields}\n`;
        labels += `${retweets}\n`;
      }
      appendFileSync(join(folder, `${split}.data`), lines);
      if (split === "train") appendFileSync(join(folder, "train.solution"), labels);
      progress(done, tweets);
    }
  }
};

export default sample;
