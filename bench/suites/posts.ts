// The popular-post search, from the data's files to the refitted best cell, from an empty cache, on two cores.
import { join } from "node:path";
import { type Comparison, type Measurement, type Suite, timed } from "../measure.ts";
import { GRID } from "../posts/grid.ts";
import { TABLES, tablePath } from "../posts/peer.ts";
import { Project } from "../posts/project.ts";
import { peakMemory } from "../project.ts";
import { python } from "../python.ts";

function besideGridSearch(grid: typeof GRID): Comparison {
  // The peer's worker processes would warn at every fit that SAMME.R is deprecated.
  process.env.PYTHONWARNINGS = "ignore::FutureWarning";
  const table = tablePath("facebook-comments");
  const { params } = TABLES["facebook-comments"];
  const gridParams = Object.fromEntries(Object.entries(grid).map(([key, values]) => [`grid.${key}`, values]));
  return {
    async ours() {
      const project = new Project("facebook");
      const { seconds } = await timed(() => project.run("model", { data: table, ...params, ...gridParams }));
      return { seconds, quality: project.f1("search") };
    },
    peers: {
      GridSearchCV: () => python<Measurement>("posts", "posts.py", { action: "grid_search", table, ...params, grid }),
    },
    quality: "best F1",
    repeats: 1,
  };
}

export default {
  "3 small cells on facebook-comments": () =>
    besideGridSearch({ resamplers: ["passthrough"], trees: [20], depths: [1], rates: [0.1] }),

  // GridSearchCV takes about a quarter of an hour.
  "108 cells on facebook-comments": () => besideGridSearch(GRID),

  "108 cells on 793,751 generated posts": async () => {
    const source = new Project("generated");
    await source.run("sample", { "sample.train": 793_751, "sample.test": 225_986 });
    return {
      async ours() {
        const project = new Project("published");
        const { seconds, result } = await timed(() =>
          peakMemory(project.run("model", { data: join(source.folder, "out/sample") })),
        );
        return { seconds, quality: result };
      },
      quality: "peak GB",
      repeats: 1,
    };
  },
} satisfies Suite;
