// A table that sorts by any column.
import { html } from "./dom.ts";
import { columnFormat } from "./format.ts";

type Cell = string | number | null | undefined;

export interface Column<Row> {
  name: string;
  value(row: Row): Cell;
  show?(row: Row): Node | string | undefined;
}

const MOST_ROWS = 1000;

export function table<Row>(rows: Row[], columns: Column<Row>[], rowClass?: (row: Row) => string): HTMLElement {
  const drawers = columns.map((column) => {
    const values = rows.map(column.value).filter((value) => value != null);
    const format = columnFormat(values.filter((value) => typeof value === "number"));
    const numeric = values.length > 0 && values.every((value) => typeof value === "number");
    const kind = numeric ? ".number" : values.some((value) => String(value).length > 40) ? ".prose" : "";
    const text = (value: Cell) => (typeof value === "number" ? format(value) : (value ?? undefined));
    return { kind, cell: (row: Row) => html(`td${kind}`, column.show ? column.show(row) : text(column.value(row))) };
  });
  const body = html("tbody");
  const show = (ordered: Row[]) => {
    const line = (row: Row) => html(`tr${rowClass?.(row) ?? ""}`, ...drawers.map(({ cell }) => cell(row)));
    body.replaceChildren(...ordered.slice(0, MOST_ROWS).map(line));
  };
  const heads = columns.map(({ name, value }, index) => {
    const head = html(`th${drawers[index].kind}`, html("button", name));
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      show(rows.toSorted((a, b) => compare(value(a), value(b), sign)));
    };
    return head;
  });
  show(rows);
  return html(
    "div",
    html("div.scroll.rows", html("table", html("thead", html("tr", ...heads)), body)),
    rows.length > MOST_ROWS && html("p.note", `The first ${MOST_ROWS} of ${rows.length} rows. Sort to see others.`),
  );
}

/** Empty cells come last in both directions. */
function compare(a: Cell, b: Cell, sign: number): number {
  if (a == null || b == null) return Number(a == null) - Number(b == null);
  if (typeof a === "number" && typeof b === "number") return sign * (a - b);
  return sign * String(a).localeCompare(String(b), undefined, { numeric: true });
}
