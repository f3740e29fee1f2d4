// Draws the timeline of a run, and the metrics across runs and sweeps.
import * as Plot from "@observablehq/plot";
import type { Report, ReportRun, Span } from "../data.ts";
import { ACCENT, CHARACTER_WIDTH, figureCard, plot, TIP } from "./charts.ts";
import { badge, card, html, responsive } from "./dom.ts";
import { formatNumber, formatSeconds, formatTime, shorten } from "./format.ts";
import { type Column, table } from "./table.ts";

const MOST_SWEEPS = 6;
const LANE_HEIGHT = 26;

/** Each task takes the first free lane, so the height shows how many ran side by side. */
export function timelineCard({ run, time, spans }: NonNullable<Report["timeline"]>): HTMLElement {
  const laneEnds: number[] = [];
  const placed = spans
    .toSorted((a, b) => a.start - b.start)
    .map((span) => {
      const free = laneEnds.findIndex((end) => end <= span.start + 0.005);
      const lane = free < 0 ? laneEnds.length : free;
      laneEnds[lane] = span.end;
      return { ...span, lane };
    });
  const total = Math.max(...laneEnds, 0.001);
  const chart = responsive((width) => {
    const label = (span: Span) => {
      const room = Math.floor((((span.end - span.start) / total) * (width - 32) - 8) / CHARACTER_WIDTH);
      return room >= Math.min(5, span.task.length) ? shorten(span.task, room) : "";
    };
    const title = (span: Span) =>
      `${span.task}\n${formatSeconds(span.end - span.start)}${span.failed ? ", failed" : ""}`;
    const fill = (span: Span) => (span.failed ? "var(--failed)" : "var(--span)");
    return plot({
      ...{
        width,
        height: laneEnds.length * LANE_HEIGHT + 30,
        marginTop: 4,
        marginBottom: 26,
        marginLeft: 16,
        marginRight: 16,
      },
      x: { domain: [0, total], grid: true, label: null, tickSize: 0, ticks: width / 130, tickFormat: formatSeconds },
      y: { axis: null, padding: 0.12 },
      marks: [
        Plot.barX(placed, {
          x1: "start",
          x2: "end",
          y: "lane",
          fill,
          stroke: "var(--card)",
          strokeWidth: 0.6,
          rx: 3,
          title,
          tip: TIP,
        }),
        Plot.text(placed, { x: "start", y: "lane", text: label, textAnchor: "start", dx: 5, fill: "#fff" }),
      ],
    });
  });
  const tasks = `${spans.length} ${spans.length === 1 ? "task" : "tasks"}`;
  return card(
    `Timeline of run ${run}`,
    chart,
    html("p.note", `${tasks} in ${formatSeconds(total)}, ${formatTime(time)}.`),
  );
}

export function runCards({ runs, rank }: Report): HTMLElement[] {
  const names = [...new Set(runs.flatMap((run) => Object.keys(run.metrics)))];
  const metrics = rank && names.includes(rank.by) ? [rank.by, ...names.filter((name) => name !== rank.by)] : names;
  const best = rank && bestRun(runs, rank);
  const all = card("All runs", runTable(runs, metrics, best));
  if (metrics.length === 0) return [all];

  const choice = html("select", ...metrics.map((name) => Object.assign(html("option", name), { value: name })));
  const charts = html("div.cards.fitted");
  const show = (metric: string) => {
    const scored = runs.filter((run) => Object.hasOwn(run.metrics, metric));
    const trend = card(
      "Across runs",
      trendChart(scored, metric, metric === rank?.by ? best : undefined),
      notesOf(scored),
    );
    trend.firstElementChild?.append(choice);
    const sweeps = [...new Set(scored.flatMap((run) => run.sweep ?? []))].slice(-MOST_SWEEPS).reverse();
    const cellsOf = (sweep: string) => scored.filter((run) => run.sweep === sweep);
    charts.replaceChildren(trend, ...sweeps.map((sweep) => sweepCard(sweep, cellsOf(sweep), metric)));
  };
  choice.ariaLabel = "Metric";
  choice.onchange = () => show((choice as HTMLSelectElement).value);
  show(metrics[0]);
  return [charts, all];
}

export function bestRun(runs: ReportRun[], { by, goal }: NonNullable<Report["rank"]>): ReportRun | undefined {
  const sign = goal === "min" ? 1 : -1;
  return runs
    .filter((run) => run.status === "done" && Object.hasOwn(run.metrics, by))
    .sort((a, b) => sign * (a.metrics[by] - b.metrics[by]))[0];
}

function noteOf(runs: ReportRun[]): string | undefined {
  const notes = [...new Set(runs.map((run) => run.note))];
  return notes.length > 1 ? `Some runs: ${notes.filter(Boolean).join("; ")}` : notes[0];
}

function notesOf(runs: ReportRun[]): HTMLElement | undefined {
  const note = noteOf(runs);
  return note ? html("p.note", note) : undefined;
}

function trendChart(runs: ReportRun[], metric: string, best: ReportRun | undefined): HTMLElement {
  const settings = (run: ReportRun) => Object.entries(run.params).map(([name, value]) => `${name} = ${value}`);
  const point = { x: "id", y: (run: ReportRun) => run.metrics[metric] };
  const title = (run: ReportRun) =>
    [`run ${run.id}: ${formatNumber(run.metrics[metric])}`, ...settings(run)].join("\n");
  const domain = runs.map((run) => run.id);
  return responsive((width) => {
    const every = Math.ceil((domain.length * (domain[domain.length - 1].length * CHARACTER_WIDTH + 16)) / (width - 70));
    return plot({
      width,
      x: { type: "point", domain, ticks: domain.filter((_, index) => index % every === 0), label: "run", tickSize: 0 },
      y: { label: metric, labelArrow: "none", grid: true, nice: true, tickSize: 0, ticks: 5 },
      marks: [
        Plot.line(runs, { ...point, stroke: ACCENT, strokeOpacity: 0.45 }),
        Plot.dot(runs, { ...point, fill: ACCENT, r: 3.5, title, tip: TIP }),
        Plot.dot(best ? [best] : [], { ...point, stroke: "var(--current)", strokeWidth: 2, r: 7 }),
      ],
    });
  });
}

/** The first parameter that varies goes along the axis, and the others make the lines. */
function sweepCard(sweep: string, cells: ReportRun[], metric: string): HTMLElement {
  const names = [...new Set(cells.flatMap((cell) => Object.keys(cell.params)))];
  const count = (name: string) => new Set(cells.map((cell) => cell.params[name])).size;
  const [first, ...others] = names.filter((name) => count(name) > 1).sort((a, b) => count(b) - count(a));
  const x = first === undefined ? "run" : `${first} `;
  const rows = cells.map((cell) => ({
    [x]: first === undefined ? cell.id : cell.params[first],
    [metric]: cell.metrics[metric],
    ...(others.length > 0 && { with: others.map((name) => `${name}=${cell.params[name]}`).join(", ") }),
  }));
  const color = others.length > 0 ? "with" : undefined;
  return figureCard({ kind: "line", title: `Sweep ${sweep}`, note: noteOf(cells), rows, x, y: metric, color });
}

function runTable(runs: ReportRun[], metrics: string[], best: ReportRun | undefined): HTMLElement {
  const params = [...new Set(runs.flatMap((run) => Object.keys(run.params)))];
  const labels = (run: ReportRun) => [
    run === best && badge("current", "best"),
    run.status !== "done" && badge("failed", run.status),
    run.tag !== undefined && badge("unbuilt", run.tag),
    run.sweep !== undefined && badge("unbuilt", `sweep ${run.sweep}`),
  ];
  const metricColumns = metrics.map((name) => ({ name, value: (run: ReportRun) => run.metrics[name] }));
  const columns: Column<ReportRun>[] = [
    { name: "run", value: (run) => run.id, show: (run) => html("span.labels", run.id, ...labels(run)) },
    ...metricColumns.slice(0, 1),
    { name: "time", value: (run) => new Date(run.time).toISOString(), show: (run) => formatTime(run.time) },
    ...params.map((name) => ({ name, value: (run: ReportRun) => run.params[name] })),
    ...(runs.some((run) => run.note) ? [{ name: "note", value: (run: ReportRun) => run.note }] : []),
    ...metricColumns.slice(1),
  ];
  return table(runs.toReversed(), columns, (run) => (run === best ? ".best" : ""));
}
