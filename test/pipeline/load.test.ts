import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { jsonSchema } from "../../scripts/schema.ts";
import { isGlob, locate, mapPaths, splitGlob } from "../../src/dag/load/paths.ts";
import { selectTasks } from "../../src/dag/load/select.ts";
import { folder, load } from "./project.ts";

const STUDY = `
default: score
params:
  data: data/
  size: 64
  use: { bert: true }
  folds: [0, 1]
  models: { deep: { depth: 11 }, flat: { depth: 3 } }
profiles:
  quick: { use: { bert: false } }
  wide: { size: 128, models.flat.depth: 4 }
rank: { by: holdout.msle }
tasks:
  score:
    inputs: "@{ tasks.fold.outputs.scores }@"
    outputs: { metrics: out/metrics.json }
    metrics: "@{ outputs.metrics }@"
    run: |
      cat @{ inputs }@ > @{ outputs }@
  fold:
    matrix: { model: [deep, flat], k: "@{ params.folds }@" }
    module: ./tasks/fold.ts
    inputs:
      features: @{ tasks.features.outputs }@
      bert: @{ tasks.bert.outputs.vectors }@
    outputs:
      scores: out/@{ matrix.model }@-@{ matrix.k }@.json
    args:
      k: @{ matrix.k }@
      depth: @{ params.models.@{ matrix.model }@.depth }@
    resources: { cpus: 2, memory: 1.5GiB }
  features:
    needs: [mentions, bert]
  mentions:
    module: tasks/mentions.ts
    inputs: "@{ params.data }@/train.tsv"
    outputs: { vectors: out/mentions.parquet }
    args: { size: "@{ params.size }@" }
  bert:
    if: @{ params.use.bert }@
    module: tasks/bert.ts
    outputs: { vectors: out/bert.parquet }
`;

describe("a pipeline", () => {
  test("is resolved into tasks that come after their upstream", () => {
    const pipeline = load(STUDY);
    const folds = ["deep,k=0", "deep,k=1", "flat,k=0", "flat,k=1"].map((values) => `fold[model=${values}]`);
    expect(pipeline.tasks.map((task) => task.name)).toEqual(["bert", "mentions", ...folds, "score", "features"]);
    expect(pipeline.matrices).toEqual({ fold: folds });
    expect(pipeline.defaultTargets).toEqual(["score"]);
    expect(pipeline.rank).toEqual({ by: "holdout.msle", goal: "min" });
    expect(pipeline.task[folds[3]]).toMatchObject({
      action: { kind: "module", path: "tasks/fold.ts", args: { k: 1, depth: 3 } },
      inputs: { features: ["out/bert.parquet", "out/mentions.parquet"], bert: "out/bert.parquet" },
      outputs: { scores: "out/flat-1.json" },
      upstream: ["bert", "mentions"],
      resources: { cpus: 2, memory: 1610612736, gpus: 0 },
    });
    expect(pipeline.task[folds[3]].params).toEqual({ "models.flat.depth": 3 });
    expect(pipeline.task.score).toMatchObject({ upstream: folds, metrics: "out/metrics.json" });
    expect(pipeline.task.mentions.inputs).toBe("data/train.tsv");
    expect(locate(pipeline.task.mentions, "data/train.tsv")).toMatchObject({ line: 36, column: 13 });
    expect(JSON.parse(JSON.stringify(pipeline))).toEqual(pipeline);
  });

  test("loses a task whose `if` is false, also from groups, lists and maps", () => {
    const pipeline = load(STUDY, { profiles: ["quick"] });
    expect(pipeline.task.features.needs).toEqual(["mentions"]);
    expect(pipeline.task["fold[model=deep,k=0]"].inputs).toEqual({ features: ["out/mentions.parquet"] });
    expect(pipeline.disabled).toEqual({ bert: ["out/bert.parquet"] });
    expect(() => selectTasks(pipeline, "bert")).toThrow('turned off by its "if"');
  });

  test("has targets that name all, part or one of a matrix", () => {
    const pipeline = load(STUDY);
    expect(selectTasks(pipeline, "fold")).toHaveLength(4);
    expect(selectTasks(pipeline, "fold[k=1]")).toEqual(["fold[model=deep,k=1]", "fold[model=flat,k=1]"]);
    expect(selectTasks(pipeline, "fold[k=1,model=flat]")).toEqual(["fold[model=flat,k=1]"]);
    expect(() => selectTasks(pipeline, "featurs")).toThrow('Did you mean "features"?');
  });

  test("gives a matrix's outputs as a list even when it has one task", () => {
    const { task } = load(`
tasks:
  a: { matrix: { k: [0] }, run: x, outputs: { file: "a@{ matrix.k }@" } }
  b: { run: x, inputs: { all: "@{ tasks.a.outputs.file }@", one: "@{ tasks.a[k=0].outputs.file }@" } }`);
    expect(task.b.inputs).toEqual({ all: ["a0"], one: "a0" });
  });

  test("takes anchors, merges, named matrix values and the other settings", () => {
    const pipeline = load(`
x-big: &big { module: m.ts, resources: { gpus: 1 } }
params: { bucket: null }
remote: { url: "s3://b/p", readonly: true }
slurm: { partition: gpu, time: 1:30:00, local: [all] }
tasks:
  all: { needs: net }
  net:
    <<: *big
    matrix: { net: [{ name: a, width: 8, use: true }, { name: b, width: 9, use: false }] }
    if: @{ matrix.net.use }@
    args: @{ matrix.net }@`);
    expect(pipeline.task["net[net=a]"]).toMatchObject({ action: { args: { width: 8 } }, resources: { gpus: 1 } });
    expect(pipeline.remote).toEqual({ url: "s3://b/p", readonly: true });
    expect(pipeline.slurm).toEqual({ partition: "gpu", time: "1:30:00", local: ["net[net=a]"] });
  });

  test.each([
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["a byte-order mark", (text) => `\ufeff${text.trimStart()}`],
    ["blank lines and no final newline", (text) => text.replace(/^tasks:/m, "\n  \n\ntasks:").trimEnd()],
    ["document markers", (text) => `# A study\n---${text}---\n`],
  ])("reads the same with %s", (_, save) => {
    const essence = ({ tasks }) => tasks.map(({ location, positions, ...task }) => task);
    expect(essence(load(save(STUDY)))).toEqual(essence(load(STUDY)));
  });

  test("may be a chain of 10,000 tasks", () => {
    const link = (index) => `  t${index}: { run: x, inputs: out/${index + 1}, outputs: out/${index} }`;
    const { tasks } = load(`tasks:\n${Array.from({ length: 10_000 }, (_, index) => link(index)).join("\n")}`);
    expect([tasks[0].name, tasks[9999].name, tasks[9999].upstream]).toEqual(["t9999", "t0", ["t1"]]);
  });
});

describe("parameters", () => {
  test("are overridden by the local file, then profiles, then --set", () => {
    const files = { "params.local.yaml": "size: 1\ndata: mine\nmodels: { flat: { depth: 1 } }" };
    expect(load(STUDY, { files, profiles: ["wide", "quick"], set: ["size=7", "size=8"] }).params).toEqual({
      data: "mine",
      size: 8,
      use: { bert: false },
      folds: [0, 1],
      models: { deep: { depth: 11 }, flat: { depth: 4 } },
    });
  });

  test.each([
    ["1", "1e-5", 0.00001],
    ["0.1", "2020-05-01", "2020-05-01"],
    ["auto", "32", 32],
    ['"3.10"', "3.20", "3.20"],
    ["text", "#covid: 'a' [b] ${{ params.x }}", "#covid: 'a' [b] ${{ params.x }}"],
    ["text", "[draft]", "[draft]"],
    ["text", "", ""],
    ["text", "a=b", "a=b"],
    ["[1]", "[2, 3]", [2, 3]],
    ["[1]", "2,3", [2, 3]],
    ["[1]", "2", [2]],
    ["null", "data/new.csv", "data/new.csv"],
    ["{}", "{ any: 1 }", { any: 1 }],
  ])("declared as %s and set to %s", (declared, typed, expected) => {
    expect(load(`params:\n  x: ${declared}\ntasks: {}`, { set: [`x=${typed}`] }).params.x).toEqual(expected);
  });

  test("may look each other up, and follow an override", () => {
    const yaml = 'params: { dir: a, file: "@{ params.dir }@/x", mark: "@{ \'${{\' }@" }\ntasks: {}';
    expect(load(yaml, { set: ["dir=b"] }).params).toEqual({ dir: "b", file: "b/x", mark: "${{" });
  });
});

describe("a task depends on the writers of", () => {
  const WRITERS = ["out/a.txt", "out/b.csv", "out/deep/c.txt", "out/folder", "odd (1)/a[1].txt"];
  test.each([
    ["./out/../out/a.txt", [0]],
    ["out/folder/x/y.txt", [3]],
    ["out/", [0, 1, 2, 3]],
    ["out/a", []],
    ["out/*.txt", [0]],
    ["out/{a,b}.*", [0, 1]],
    ["out/**/*.txt", [0, 2, 3]],
    ["out/folder/*.txt", [3]],
    ["out/d*", [2]],
    ["odd (1)/a[1].txt", [4]],
    ["odd (1)/*.txt", [4]],
    ["ROOT/out/b.csv", [1]],
  ])("%s", (input, expected) => {
    const root = folder();
    const writers = WRITERS.map((path, index) => `  w${index}: { run: x, outputs: "${path}" }\n`);
    const reader = `  r: { run: x, inputs: "${input.replace("ROOT", root)}", outputs: r.log }`;
    const { task } = load(`tasks:\n${writers.join("")}${reader}`, { root });
    expect(task.r.upstream).toEqual(expected.map((index) => `w${index}`));
  });

  test("a path that only its command looks up", () => {
    const { task } = load(`tasks:\n  a: { run: x, outputs: a.txt }\n  b: { run: "cat @{ tasks.a.outputs }@" }`);
    expect(task.b).toMatchObject({ needs: ["a"], upstream: ["a"] });
  });
});

test("odd file names are not globs", () => {
  expect(["a[1].txt", "fold[k=0].json", "x (2020-01).csv", "{a}.txt", "[2020-01]"].filter(isGlob)).toEqual([]);
  expect(["*.txt", "a?.txt", "{a,b}.txt", "p[0-9].txt"].every(isGlob)).toBe(true);
  expect(splitGlob("data[1]/sub/*(a).txt")).toEqual({ base: "data[1]/sub", pattern: "*\\(a\\).txt" });
  const expand = (path) => (path === "*" ? ["1", "2"] : path);
  expect(mapPaths({ a: "x", b: "*", c: ["y", "*"] }, expand)).toEqual({ a: "x", b: ["1", "2"], c: ["y", "1", "2"] });
});

test("pipeline.schema.json is current: run `npx tsx scripts/schema.ts`", () => {
  expect(JSON.parse(readFileSync("pipeline.schema.json", "utf8"))).toEqual(jsonSchema);
});
