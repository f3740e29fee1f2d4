// Prints the two tables of docs/popular-posts.md:
// npx tsx --conditions=dag-source bench/posts/quality.ts agreement|threshold
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stratifiedFolds } from "retweet-dag/ml/folds";
import { mean } from "../../examples/popular-posts/tasks/figures.ts";
import { differences } from "./agreement.ts";
import { GRID } from "./grid.ts";
import { realTable, TABLES, type TableName, tableLines } from "./peer.ts";
import { Project } from "./project.ts";

const printRow = (...cells: (string | number)[]) =>
  console.log(`| ${cells.map((cell) => (typeof cell === "number" ? cell.toFixed(3) : cell)).join(" | ")} |`);

/** The mean and the largest gap in F1 to the peers, over each resampler's 36 cells. */
function agreement(name: TableName): void {
  for (const resampler of GRID.resamplers) {
    const gaps = [...differences(name, resampler).values()].map(Math.abs);
    printRow(name, resampler, mean(gaps), Math.max(...gaps));
    if (!(mean(gaps) <= 0.01 && Math.max(...gaps) <= 0.03)) process.exitCode = 1;
  }
}

/** Each third of the table is held out in turn: the search, the tuning and the refit see only the other two. */
async function threshold(name: TableName): Promise<void> {
  const { headerLines, params } = TABLES[name];
  const lines = tableLines(name);
  const project = new Project("threshold");
  const write = (file: string, rows: Int32Array) => {
    const chosen = [...lines.slice(0, headerLines), ...Array.from(rows, (row) => lines[row + headerLines])];
    writeFileSync(join(project.folder, file), chosen.join("\n"));
    return file;
  };
  const thirds = stratifiedFolds(realTable(name).labels, 3).map(({ training, validation }, third) => ({
    data: write(`train-${third}.csv`, training),
    new: write(`test-${third}.csv`, validation),
  }));
  for (const resampler of GRID.resamplers) {
    const scores: number[][] = [[], []];
    for (const files of thirds) {
      for (const tuned of [false, true]) {
        await project.run("predict", { ...files, ...params, "grid.resamplers": [resampler], "use.threshold": tuned });
        scores[Number(tuned)].push(project.f1("predict"));
      }
    }
    const gains = scores[1].map((score, third) => (score - scores[0][third]).toFixed(3));
    printRow(name, resampler, ...scores.map(mean), gains.join(", "));
  }
}

const report = new Map<string, (name: TableName) => unknown>(Object.entries({ agreement, threshold })).get(
  process.argv[2],
);
if (!report) throw new Error("name the table to print: agreement or threshold");
for (const name of Object.keys(TABLES) as TableName[]) await report(name);
