// A fresh copy of the popular-post example, run through the real command.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { dag, freshProject } from "../project.ts";

export class Project {
  readonly folder: string;

  constructor(name: string) {
    this.folder = freshProject(`posts-${name}`, "examples/popular-posts");
  }

  run(target: string, params: Record<string, unknown>) {
    const settings = Object.entries(params).flatMap(([key, value]) => [
      "--set",
      `${key}=${Array.isArray(value) ? `[${value}]` : value}`,
    ]);
    return dag(this.folder, "run", target, ...settings);
  }

  f1(task: "search" | "predict"): number {
    const { best, test } = JSON.parse(readFileSync(join(this.folder, "out", task, "metrics.json"), "utf8"));
    return (best ?? test).f1_score;
  }
}
