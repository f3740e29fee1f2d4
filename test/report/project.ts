// A small project with every kind of figure, and text that would do harm as markup.
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { folder } from "../pipeline/project.ts";

export const DAG = resolve("bin/dag.js");
export const MARKUP = `</script><script>window.ran=1</script><img src=x onerror="window.ran=1"><!-- $(x)`;

const rows = ["a", MARKUP].flatMap((name, series) =>
  [1, 2, 3].map((step) => ({ name, step, label: `step ${step}`, loss: step + series, low: 0.5, high: 5 })),
);
export const FIGURES = [
  {
    kind: "table",
    title: MARKUP,
    note: MARKUP,
    rows: [
      { [MARKUP]: MARKUP, n: 2 },
      { [MARKUP]: "b", n: 1 },
    ],
  },
  { kind: "line", title: "line", rows, x: "step", y: "loss", color: "name", low: "low", high: "high" },
  { kind: "dot", title: "dot", rows, x: "step", y: "loss", logX: true, logY: true },
  { kind: "bar", title: "bar", rows, x: "label", y: "loss", color: "name" },
  { kind: "heatmap", title: "heatmap", rows, x: "step", y: "name", color: "loss" },
];

export function study(files = {}) {
  return folder({
    "pipeline.yaml": `
params: { loss: 0.5, tag: plain }
rank: { by: loss }
tasks:
  ${JSON.stringify(MARKUP)}:
    inputs: figures.json
    outputs: out/figures.json
    figures: out/figures.json
    run: cp figures.json out/
  score:
    inputs: out/figures.json
    outputs: out/metrics.json
    metrics: out/metrics.json
    run: |
      test \${{ params.tag }} != bad
      echo '{ "loss": \${{ params.loss }}, "note": "generated" }' > out/metrics.json`,
    "figures.json": JSON.stringify(FIGURES),
    ...files,
  });
}

export function dag(cwd, ...args) {
  return spawnSync(process.execPath, [DAG, ...args], { cwd, encoding: "utf8" });
}
