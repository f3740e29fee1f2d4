// Reading and the hand-made features through the real command, from an empty cache, on two cores.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { type Comparison, type Measurement, realData, type Suite, timed } from "../measure.ts";
import { dag, freshProject, peakMemory } from "../project.ts";
import { python } from "../python.ts";

async function features(data: string, watchMemory = false): Promise<Measurement> {
  const project = freshProject("features");
  const running = dag(project, "run", "features", "--profile", "quick", "--set", `data=${data}`);
  const { seconds, result } = await timed(() => (watchMemory ? peakMemory(running) : running.then(() => undefined)));
  rmSync(project, { recursive: true });
  return { seconds, quality: result };
}

function besideYardstick(name: string): Comparison {
  const request = { yardstick: realData("../reference/pipeline.py"), data: realData(`${name}/public_dat`) };
  return {
    ours: () => features(request.data),
    peers: { "pandas yardstick": () => python<Measurement>("trees", "features.py", request) },
  };
}

function generated(tweets: number): Comparison {
  return {
    async ours() {
      const generator = freshProject("features-sample");
      await dag(generator, "run", "sample", "--set", `sample.tweets=${tweets}`);
      const measurement = await features(join(generator, "out/sample"), true);
      rmSync(generator, { recursive: true });
      return measurement;
    },
    quality: "peak GB",
    repeats: 1,
  };
}

export default {
  london: () => besideYardstick("london"),
  stocknet: () => besideYardstick("stocknet"),
  "generated-100k": () => generated(100_000),
  "generated-1M": () => generated(1_000_000),
  "generated-10M": () => generated(10_100_000),
} satisfies Suite;
