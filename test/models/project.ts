// A copy of the retweet pipeline, on a small generated sample.
import { cpSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Project } from "../engine/project.ts";

export const inCheckout = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** `params` is the text of params.local.yaml. */
export function retweetProject(params = "") {
  const project = new Project(readFileSync(inCheckout("pipeline.yaml"), "utf8"), {
    "params.local.yaml": `sample: { tweets: 2000 }\n${params}`,
  });
  cpSync(inCheckout("tasks"), project.path("tasks"), { recursive: true });
  return project;
}

export const linesOf = (project, path) => project.read(path).trimEnd().split("\n");

export const bytesOf = (project, paths) => paths.map((path) => readFileSync(project.path(path)).toString("base64"));
