// `dag run`: plan, run, record.
import { type Labels, type RunRecord, recordRun } from "../history.ts";
import { makePlan } from "../plan/plan.ts";
import type { Project } from "../project.ts";
import { Run, type RunOptions } from "../run/run.ts";
import { recoverSessions } from "../run/session.ts";

export interface BuildOptions extends RunOptions, Labels {
  targets: string[];
  env: NodeJS.ProcessEnv;
}

export async function build(project: Project, options: BuildOptions): Promise<RunRecord> {
  await recoverSessions(project.workspace, options.listen);
  const plan = await makePlan(project, options.targets, options.env);
  return recordRun(plan, await new Run(plan, options).end, { tag: options.tag, sweep: options.sweep });
}
