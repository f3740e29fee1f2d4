// `dag watch`.
import { renameSync } from "node:fs";
import { expect, test } from "vitest";
import { gate, isAlive, Project, until } from "./project.ts";

test("it follows inputs, code and the pipeline, survives mistakes, and shows how metrics move", async () => {
  const score = (inputs) => ({
    inputs,
    outputs: "m.json",
    metrics: "m.json",
    run: "bash score.sh ${{ inputs }} > m.json",
  });
  const script = `echo >> runs; echo '{"loss":' $(cat "$@") '}'`;
  const project = new Project(
    { tasks: { score: score("in.txt") } },
    { "in.txt": "5", "score.sh": script, "more/a.txt": "7" },
  );
  const watching = project.start("watch");
  const scored = (loss) => until(() => new RegExp(`loss +${loss}\\b.*\nWatching[^\n]*\n$`).test(watching.stdout));
  await scored(5);
  project.write("in.txt~", "3");
  renameSync(project.path("in.txt~"), project.path("in.txt"));
  await scored(3);
  expect(watching.stdout).toContain("-2 from 5");
  expect(project.read("runs")).toBe("\n\n");
  for (let value = 10; value <= 30; value++) project.write("in.txt", String(value));
  await scored(30);

  project.write("score.sh", "exit 4");
  await until(() => watching.stderr.includes("status 4"));
  project.define("tasks: [");
  await until(() => watching.stderr.includes("pipeline.yaml:"));
  project.write("score.sh", script.replace("$(cat", "$(tail -qn 1").replace('"$@")', '"$@" | tr -d "\\n")'));
  project.define({ tasks: { score: score("more/*.txt") } });
  await scored(7);
  project.write("more/b.txt", "1");
  await scored(71);
  watching.child.kill("SIGINT");
  expect((await watching.end).status).toBe(130);
});

test("an edit restarts the task that it makes stale, and leaves the others running", async () => {
  const task = (name) => ({
    inputs: `${name}.txt`,
    outputs: `out/${name}`,
    run: `cat ${name}.txt > out/${name}; ${gate(name)}`,
  });
  const project = new Project({ tasks: { a: task("a"), b: task("b") } }, { "a.txt": "1", "b.txt": "1" });
  const watching = project.start("watch", "-j", "2");
  await Promise.all([project.reached("a"), project.reached("b")]);
  project.write("a.new", "2");
  renameSync(project.path("a.new"), project.path("a.txt"));
  await project.reached("a", 2);
  expect([project.arrivals("a").map(isAlive), project.arrivals("b").map(isAlive)]).toEqual([[false, true], [true]]);
  for (const name of "ab") project.open(name);
  await until(() => watching.stdout.includes("Done"));
  expect([project.read("out/a"), project.arrivals("b").length]).toEqual(["2", 1]);
});

test("a task that writes to its own input does not keep the watch going round", async () => {
  const tasks = {
    loop: { inputs: "data", outputs: "out/loop", run: "echo >> data/log; touch out/loop" },
  };
  const project = new Project({ tasks }, { "data/log": "" });
  const watching = project.start("watch");
  await until(() => watching.stderr.split("data/log changed").length > 4);
  const log = project.read("data/log");
  await new Promise((resolve) => setTimeout(resolve, 1000));
  expect(project.read("data/log")).toBe(log);
  project.define({ tasks: { loop: { ...tasks.loop, run: "touch out/loop" } } });
  await until(() => project.has("out/loop"));
});
