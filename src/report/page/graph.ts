// Draws the task graph. A matrix is one box, and an edge that a longer path implies is left out.
import { Graph, layout } from "@dagrejs/dagre";
import type { ReportTask, TaskState } from "../data.ts";
import { html, STATE_NAMES, svg } from "./dom.ts";
import { formatBytes, formatSeconds, shorten } from "./format.ts";

const MOST_BOXES = 300;
const BOX_HEIGHT = 38;
const WORST_FIRST: TaskState[] = ["failed", "stale", "unbuilt", "current"];

interface Box {
  id: string;
  name: string;
  tasks: ReportTask[];
  upstream: Set<Box>;
}

/** `onSelect` gets the tasks of the box that was clicked, or all of them when it is clicked again. */
export function graph(tasks: ReportTask[], onSelect: (tasks: ReportTask[]) => void): HTMLElement {
  const boxes = boxesOf(tasks);
  if (boxes.length > MOST_BOXES) return html("p.note", `A graph of over ${MOST_BOXES} boxes is not drawn.`);

  const placed = new Graph().setGraph({ rankdir: "LR", nodesep: 8, edgesep: 4, ranksep: 36, marginx: 2, marginy: 2 });
  for (const box of boxes) {
    const width = Math.max(titleOf(box).length * 7.8, subtitleOf(box).length * 6.2) + 26;
    placed.setNode(box.id, { width, height: BOX_HEIGHT });
    for (const from of directUpstream(box)) placed.setEdge(from.id, box.id, {});
  }
  layout(placed);

  const edges = (placed.edges() as { v: string; w: string }[]).map((edge) => {
    const [from, to] = [placed.node(edge.v), placed.node(edge.w)];
    const between = placed.edge(edge).points.slice(1, -1);
    const points = [{ x: from.x + from.width / 2, y: from.y }, ...between, { x: to.x - to.width / 2, y: to.y }];
    return {
      edge,
      path: svg("path", { class: "edge", d: curveThrough(points.length === 3 ? [points[0], points[2]] : points) }),
    };
  });
  const drawn = boxes.map((box) => {
    const shape = drawBox(box, placed.node(box.id));
    const toggle = () => {
      const selected = !shape.classList.contains("selected");
      for (const other of drawn) other.classList.toggle("selected", selected && other === shape);
      for (const { edge, path } of edges)
        path.classList.toggle("selected", selected && [edge.v, edge.w].includes(box.id));
      onSelect(selected ? box.tasks : tasks);
    };
    shape.onclick = toggle;
    shape.onkeydown = (event) => (event.key === "Enter" ? toggle() : undefined);
    return shape;
  });
  const { width = 0, height = 0 } = placed.graph();
  const picture = svg(
    "svg",
    { class: "graph", viewBox: `0 0 ${width} ${height}` },
    ...edges.map(({ path }) => path),
    ...drawn,
  );
  // It shrinks to fit while it stays legible, and scrolls after that.
  Object.assign(picture.style, { maxWidth: `${width}px`, minWidth: `${width * 0.72}px` });
  return html("div.scroll", picture);
}

function boxesOf(tasks: ReportTask[]): Box[] {
  const boxes = new Map<string, Box>();
  const nameOf = (task: string) => task.split("[", 1)[0];
  for (const task of tasks) {
    const name = nameOf(task.name);
    if (!boxes.has(name)) boxes.set(name, { id: String(boxes.size), name, tasks: [], upstream: new Set() });
    const box = boxes.get(name) as Box;
    box.tasks.push(task);
    for (const upstream of task.upstream) {
      const from = boxes.get(nameOf(upstream));
      if (from && from !== box) box.upstream.add(from);
    }
  }
  return [...boxes.values()];
}

function directUpstream(box: Box): Box[] {
  const implied = new Set([...box.upstream].flatMap((from) => [...from.upstream]));
  for (const from of implied) if (from !== box) for (const further of from.upstream) implied.add(further);
  // Two matrices can each feed the other, and then every edge would imply the rest.
  return [...box.upstream].filter((from) => !implied.has(from) || implied.has(box));
}

function stateOf({ tasks }: Box): TaskState {
  return WORST_FIRST.find((state) => tasks.some((task) => task.state === state)) ?? "current";
}

function titleOf({ name, tasks }: Box): string {
  return shorten(name, 28) + (tasks.length > 1 ? ` ×${tasks.length}` : "");
}

function subtitleOf(box: Box): string {
  const state = stateOf(box);
  const seconds = box.tasks.reduce((sum, task) => sum + (task.seconds ?? 0), 0);
  const memory = box.tasks.reduce((most, task) => Math.max(most, task.memory ?? 0), 0);
  if (state !== "current" || seconds === 0) return STATE_NAMES[state];
  return formatSeconds(seconds) + (memory > 0 ? ` · ${formatBytes(memory)}` : "");
}

function drawBox(box: Box, { x, y, width }: { x: number; y: number; width: number }): SVGElement {
  const lines = box.tasks.slice(0, 12).map((task) => `${task.name}: ${STATE_NAMES[task.state]}. ${task.reason}`);
  const transform = `translate(${x - width / 2} ${y - BOX_HEIGHT / 2})`;
  return svg(
    "g",
    { class: `box ${stateOf(box)}`, transform, tabindex: 0, role: "button" },
    svg("title", {}, [box.tasks[0].description ?? "", ...lines].join("\n").trim()),
    svg("rect", { width, height: BOX_HEIGHT, rx: 6 }),
    svg("rect", { class: "mark", x: 6, y: 7, width: 3, height: BOX_HEIGHT - 14, rx: 1.5 }),
    svg("text", { class: "name", x: 15, y: 16 }, titleOf(box)),
    svg("text", { class: "detail", x: 15, y: 30 }, subtitleOf(box)),
  );
}

function curveThrough([first, ...rest]: { x: number; y: number }[]): string {
  const steps = rest.map((to, index) => {
    const from = rest[index - 1] ?? first;
    const middle = (from.x + to.x) / 2;
    return `C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
  });
  return `M${first.x} ${first.y}${steps.join("")}`;
}
