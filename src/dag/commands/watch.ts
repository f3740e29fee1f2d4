// `dag watch`: the ordinary run, repeated. Rounds may overlap, and then share tasks as any two runs do.
import { type RunRecord, recordRun } from "../history.ts";
import { pipelineSources } from "../load/paths.ts";
import type { LoadOptions } from "../pipeline.ts";
import { makePlan, type Plan } from "../plan/plan.ts";
import { firstTouched } from "../plan/reader.ts";
import { hashSources, openProject, type Project } from "../project.ts";
import { Run } from "../run/run.ts";
import { recoverSessions } from "../run/session.ts";
import type { Workspace } from "../store/workspace.ts";
import type { BuildOptions } from "./build.ts";
import { Watcher } from "./watcher.ts";

export interface WatchOptions extends BuildOptions {
  /** After each round that no later one has overtaken. */
  onRound(run: RunRecord, project: Project): Promise<void>;
  /** For a pipeline that cannot run as it stands. The watch goes on. */
  onError(error: Error): void;
}

/** Plans leave out outputs, so what a round writes never looks like a change. */
function differs(earlier: Plan, later: Plan): boolean {
  if (hashSources(earlier.project.sources) !== hashSources(later.project.sources)) return true;
  if (earlier.tasks.length !== later.tasks.length) return true;
  return earlier.tasks.some(({ signature }, index) => signature !== later.tasks[index].signature);
}

/** Saving a file unchanged is a way to retry. Files that a failing task itself writes must not count. */
function hasResavedCode(earlier: Plan, later: Plan): boolean {
  const codeOf = ({ sources }: Plan["tasks"][number]) => ({ ...sources, listings: [] });
  return earlier.tasks.some((task, index) => firstTouched(codeOf(task), codeOf(later.tasks[index])));
}

/** Ends when `options.signal` is aborted. */
export async function watch(load: LoadOptions, options: WatchOptions): Promise<void> {
  const { signal, listen } = options;
  const watcher = new Watcher(pipelineSources(load.file), signal);
  const rounds = new Map<Run, Promise<void>>();
  let workspace: Workspace | undefined;
  let latest: { plan: Plan; run: Run; hasFailed?: boolean } | undefined;
  let complaint: string | undefined;
  let isFirst = true;

  const start = async (plan: Plan) => {
    const run = new Run(plan, { ...options, force: options.force && isFirst });
    const earlier = [...rounds.keys()];
    const round: typeof latest = { plan, run };
    [latest, isFirst] = [round, false];
    const finish = async () => {
      const end = await run.end;
      round.hasFailed = end.status === "failed";
      if (end.status === "stopped" && end.tasks.every(({ state }) => state !== "ran")) return;
      const record = recordRun(plan, end, { tag: options.tag });
      if (latest === round && !signal?.aborted) await options.onRound(record, plan.project);
    };
    rounds.set(
      run,
      finish()
        .catch(options.onError)
        .finally(() => rounds.delete(run)),
    );
    for (const each of earlier) await each.giveWay(plan);
  };

  try {
    while (!signal?.aborted) {
      const began = Date.now();
      try {
        const project = await openProject(load, workspace);
        workspace = project.workspace;
        await recoverSessions(workspace, listen);
        const plan = await makePlan(project, options.targets, options.env);
        watcher.follow(plan);
        const isRetry = () => latest?.hasFailed && hasResavedCode(latest.plan, plan);
        if (!latest || complaint || differs(latest.plan, plan) || isRetry()) await start(plan);
        else latest.plan = plan;
        complaint = undefined;
      } catch (error) {
        // A missing pipeline file or a misspelt flag is no state to wait in.
        if (isFirst && !watcher.hasPipelineFile()) throw error;
        if ((error as Error).message !== complaint) options.onError(error as Error);
        complaint = (error as Error).message;
      }
      await watcher.nextChance(Date.now() - began);
    }
  } finally {
    await Promise.all([...rounds.values(), watcher.close()]);
  }
}
