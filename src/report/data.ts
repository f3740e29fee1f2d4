// What the report shows: gathered in Node, embedded as JSON and drawn by the page.
import type { Figure } from "../dag/api.ts";

export type TaskState = "current" | "stale" | "failed" | "unbuilt";

export interface ReportTask {
  name: string;
  description?: string;
  upstream: string[];
  state: TaskState;
  /** Why it would run now, or else why it last ran. */
  reason: string;
  seconds?: number;
  /** Its peak, in bytes. */
  memory?: number;
}

/** Times are in seconds from the start of the run. */
export interface Span {
  task: string;
  start: number;
  end: number;
  failed: boolean;
}

export interface ReportRun {
  id: string;
  time: number;
  tag?: string;
  sweep?: string;
  status: "done" | "failed" | "stopped";
  /** Only those that differ between the runs. */
  params: Record<string, string>;
  metrics: Record<string, number>;
  note?: string;
}

/** The metrics and figures that one task has left in its outputs. */
export interface Result {
  task: string;
  state: TaskState;
  metrics: Record<string, number>;
  note?: string;
  figures: Figure[];
  /** Why one of its files cannot be shown. */
  problems: string[];
}

export interface Report {
  project: string;
  time: number;
  /** The options that the states hold for, as typed. */
  options: string;
  /** Why the states of some tasks are not known. */
  problem?: string;
  rank?: { by: string; goal: "min" | "max" };
  tasks: ReportTask[];
  results: Result[];
  /** Oldest first. */
  runs: ReportRun[];
  /** The latest run that executed anything. */
  timeline?: { run: string; time: number; spans: Span[] };
  /** Under `dag watch`, the address of a script that names the latest report's time. */
  pulse?: string;
}
