// `dag run submission` from an empty cache, beside the Python yardstick, scored on the answer files.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Comparison, realData, type Suite, timed, workFolder } from "../measure.ts";
import { dag, freshProject } from "../project.ts";
import { peerPrograms } from "../python.ts";

/** The mean of the validation and the test score. */
function score(name: string, folder: string): number {
  const logs = (path: string) =>
    readFileSync(path, "utf8")
      .trim()
      .split("\n")
      .map((count) => Math.log1p(Number(count)));
  const [validation, test] = ["validation", "test"].map((split) => {
    const answers = logs(realData(`${name}/answers/${split}.solution`));
    const predictions = logs(join(folder, `${split}.predict`));
    return answers.reduce((sum, answer, row) => sum + (answer - predictions[row]) ** 2, 0) / answers.length;
  });
  return (validation + test) / 2;
}

function besideYardstick(name: string): Comparison {
  const data = realData(`${name}/public_dat`);
  const submit = async (profile: string, ...flags: string[]) => {
    const project = freshProject(`${name}-${profile}`);
    const { seconds } = await timed(() => dag(project, "run", "submission", "--set", `data=${data}`, ...flags));
    return { seconds, quality: score(name, join(project, "out/submission")) };
  };
  const yardstick = async () => {
    const [python, out] = [join(peerPrograms("trees"), "python"), workFolder(`${name}-yardstick`)];
    const { seconds } = await timed(() => execFileSync(python, [realData("../reference/pipeline.py"), data, out]));
    return { seconds, quality: score(name, out) };
  };
  return {
    ours: () => submit("quick", "--profile", "quick"),
    peers: { "dag, default profile": () => submit("default"), yardstick },
    quality: "MSLE",
    repeats: 1,
  };
}

export default {
  "quick-on-london": () => besideYardstick("london"),
  "quick-on-stocknet": () => besideYardstick("stocknet"),
  "default-on-sample": () => ({
    ours: () => timed(() => dag(freshProject("sample"), "run", "submission")),
    repeats: 1,
  }),
} satisfies Suite;
