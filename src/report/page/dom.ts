// Builds elements. Strings always become text nodes, never markup.
import type { TaskState } from "../data.ts";

export type Child = Node | string | false | undefined;

function fill<Made extends Element>(made: Made, attributes: Record<string, string | number>, children: Child[]): Made {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  for (const child of children) if (child) made.append(child);
  return made;
}

/** `tag` may carry classes, as in "p.note". */
export function html(tag: string, ...children: Child[]): HTMLElement {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), classes.length > 0 ? { class: classes.join(" ") } : {}, children);
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Child[]): SVGElement {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const STATE_NAMES: Record<TaskState, string> = {
  current: "up to date",
  stale: "out of date",
  failed: "failed",
  unbuilt: "not built",
};

export function badge(state: TaskState, text = STATE_NAMES[state]): HTMLElement {
  return html(`span.badge.${state}`, text);
}

export function card(title: string, ...children: Child[]): HTMLElement {
  return html("figure.card", html("figcaption", title), ...children);
}

/** Draws at the width that it is given, and again when that changes. */
export function responsive(draw: (width: number) => Element): HTMLElement {
  const holder = html("div.chart");
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (holder.clientWidth === drawnWidth || holder.clientWidth === 0) return;
    drawnWidth = holder.clientWidth;
    requestAnimationFrame(() => {
      try {
        holder.replaceChildren(draw(drawnWidth));
      } catch (error) {
        holder.replaceChildren(html("p.problem", `This cannot be drawn: ${(error as Error).message}`));
      }
    });
  }).observe(holder);
  return holder;
}
