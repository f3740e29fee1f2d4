// The report's page. It runs in the browser, on the JSON that lies beside it.
import type { Report, ReportTask, Result, TaskState } from "../data.ts";
import { figureCard } from "./charts.ts";
import { badge, type Child, card, html, STATE_NAMES } from "./dom.ts";
import { formatBytes, formatNumber, formatSeconds, formatTime } from "./format.ts";
import { graph } from "./graph.ts";
import { bestRun, runCards, timelineCard } from "./history.ts";
import { table } from "./table.ts";

const MOST_TILES = 6;
const PULSE_INTERVAL_MS = 1000;

const report: Report = JSON.parse(document.getElementById("report")?.textContent ?? "");

function section(title: string, ...children: Child[]): HTMLElement {
  return Object.assign(html("section", html("h2", title), ...children), { id: title.toLowerCase() });
}

function header(sections: HTMLElement[]): HTMLElement {
  const counts = (Object.keys(STATE_NAMES) as TaskState[]).map((state) => {
    const count = report.tasks.filter((task) => task.state === state).length;
    return count > 0 && badge(state, `${count} ${STATE_NAMES[state]}`);
  });
  const links = sections.map(({ id, firstChild }) =>
    Object.assign(html("a", firstChild?.textContent ?? ""), { href: `#${id}` }),
  );
  const subtitle = [formatTime(report.time), report.options].filter(Boolean).join(" · ");
  return html(
    "header",
    html("div", html("h1", report.project), html("p.labels", html("span.note", subtitle), ...counts)),
    html("nav", ...links),
  );
}

/** The metric that ranks runs comes first. */
function tiles(): HTMLElement | undefined {
  const { results, rank, runs } = report;
  const all = results.flatMap((result) =>
    Object.entries(result.metrics).map(([name, value]) => ({ result, name, value })),
  );
  if (all.length === 0) return undefined;
  const ranked = all.findLast(({ name }) => name === rank?.by);
  const ordered = all.toSorted(
    (a, b) =>
      Number(b === ranked) - Number(a === ranked) ||
      Number(b.result === ranked?.result) - Number(a.result === ranked?.result),
  );
  const best = rank && bestRun(runs, rank);
  const shown = ordered.slice(0, MOST_TILES).map((metric) => {
    const { result, name, value } = metric;
    const record =
      metric === ranked &&
      best &&
      best.metrics[name] !== value &&
      `best ${formatNumber(best.metrics[name])}, run ${best.id}`;
    return html(
      metric === ranked ? "div.tile.ranked" : "div.tile",
      html("span.note", name),
      html("strong", formatNumber(value)),
      result.state === "current" ? html("span.note", record || result.task) : badge(result.state),
    );
  });
  const notes = [...new Set(results.flatMap((result) => result.note ?? []))].map((note) => html("p.notice", note));
  const columns = [
    { name: "metric", value: (metric: (typeof all)[0]) => metric.name },
    {
      name: "value",
      value: (metric: (typeof all)[0]) => metric.value,
      show: ({ value }: (typeof all)[0]) => formatNumber(value),
    },
    {
      name: "task",
      value: (metric: (typeof all)[0]) => metric.result.task,
      show: ({ result }: (typeof all)[0]) => taskLabel(result),
    },
  ];
  const rest =
    all.length > MOST_TILES &&
    html("details", html("summary", `All ${all.length} metrics`), html("div.card", table(ordered, columns)));
  return html("div.scores", html("div.tiles", ...shown), ...notes, rest);
}

function taskLabel({ task, state }: Result): HTMLElement {
  return html("span.labels", task, state !== "current" && badge(state));
}

function figures(): HTMLElement[] {
  return report.results.flatMap((result) => {
    const cards = result.figures.map(figureCard);
    if (result.problems.length > 0)
      cards.push(card("Not shown", ...result.problems.map((problem) => html("p.problem", problem))));
    for (const made of cards) made.firstElementChild?.append(html("span.note", taskLabel(result)));
    return cards;
  });
}

function taskTable(tasks: ReportTask[]): HTMLElement {
  return table(tasks, [
    {
      name: "task",
      value: (task) => task.name,
      show: (task) => Object.assign(html("span", task.name), { title: task.description ?? "" }),
    },
    { name: "state", value: (task) => task.state, show: (task) => badge(task.state) },
    {
      name: "time",
      value: (task) => task.seconds,
      show: ({ seconds }) => (seconds === undefined ? "" : formatSeconds(seconds)),
    },
    { name: "memory", value: (task) => task.memory, show: ({ memory }) => (memory ? formatBytes(memory) : "") },
    { name: "reason", value: (task) => task.reason },
  ]);
}

function taskCards(): Child[] {
  const list = html("div", taskTable(report.tasks));
  const picture = graph(report.tasks, (tasks) => list.replaceChildren(taskTable(tasks)));
  return [card("Graph", picture, list), report.timeline && timelineCard(report.timeline)];
}

/** A page opened from a file cannot fetch, but it can load a script. */
function followWatch(pulse: string): void {
  const script = Object.assign(document.createElement("script"), { src: `${pulse}?${Date.now()}` });
  script.onload = script.onerror = () => {
    script.remove();
    const { dagReportTime = report.time } = window as { dagReportTime?: number };
    if (dagReportTime <= report.time) setTimeout(followWatch, PULSE_INTERVAL_MS, pulse);
    else {
      sessionStorage.setItem("scroll", String(scrollY));
      location.reload();
    }
  };
  document.head.append(script);
}

const cards = figures();
const sections = [
  cards.length > 0 && section("Figures", html("div.cards", ...cards)),
  report.tasks.length > 0 && section("Tasks", html("div.stack", ...taskCards())),
  report.runs.length > 0 && section("Runs", html("div.stack", ...runCards(report))),
].filter((made) => made !== false);

document.title = `${report.project} · dag report`;
document.body.append(
  html("main", header(sections), report.problem && html("p.notice", report.problem), tiles(), ...sections),
);
if (report.pulse) {
  // The charts take their height two frames after the page is built.
  const scroll = Number(sessionStorage.getItem("scroll"));
  sessionStorage.removeItem("scroll");
  if (scroll > 0) setTimeout(() => scrollTo(0, scroll), 100);
  followWatch(report.pulse);
}
