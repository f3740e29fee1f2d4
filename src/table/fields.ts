// How a cell of a user's table becomes a value.
import { type Sql, sql } from "./sql.ts";

export interface Field {
  /** A name, or an index from 0. */
  column: string | number;
  /** Completes the message "…, which is not ". */
  expected: string;
  /** From the cell's text, without surrounding spaces, to its value, or to NULL if it is unreadable. */
  parse(cell: Sql, delimiter?: string): Sql;
  /** An empty cell is then NULL instead of an error. */
  optional?: boolean;
}

export function optional(field: Field): Field {
  return { ...field, optional: true };
}

export function text(column: Field["column"]): Field {
  return { column, expected: "text", parse: (cell) => sql`nullif(${cell}, '')` };
}

/** A cast alone would round 1.5. `12.0` and `1e+05` pass, but not `1.000`, which is a thousand to many. */
export function wholeNumber(column: Field["column"]): Field {
  return {
    column,
    expected: "a whole number below 2^31",
    parse: (cell) => sql`CASE
      WHEN regexp_full_match(${cell}, '[+-]?\d+(\.00?)?') THEN try_cast(${cell} AS INTEGER)
      WHEN ${cell} ILIKE '%e+%' AND try_cast(${cell} AS DOUBLE) % 1 = 0 THEN try_cast(${cell} AS INTEGER)
    END`,
  };
}

/** A file has semicolons because its commas are decimal marks. */
export function decimal(column: Field["column"]): Field {
  return {
    column,
    expected: "a number",
    parse(cell, delimiter) {
      const value = sql`try_cast(${delimiter === ";" ? sql`replace(${cell}, ',', '.')` : cell} AS DOUBLE)`;
      return sql`if(isfinite(${value}), ${value}, NULL)`;
    },
  };
}

/** In UTC, which a time without a zone is taken to be in. Zones are slow, so the usual forms are tried without. */
export function time(column: Field["column"]): Field {
  return {
    column,
    expected: "a time such as 2020-04-30T22:00:24Z or Thu Apr 30 22:00:24 +0000 2020",
    parse: (cell) => sql`CASE
      WHEN strlen(${cell}) = 30 AND ${cell} >= 'A' THEN coalesce(
        try_strptime(${cell}, '%a %b %d %H:%M:%S +0000 %Y'),
        try_strptime(${cell}, '%a %b %d %H:%M:%S %z %Y')::TIMESTAMP)
      WHEN regexp_full_match(${cell}, '\d{4}-\d\d-\d\d[T ][\d:.]+(Z|\+00(:00)?)?') THEN try_cast(${cell} AS TIMESTAMP)
      WHEN regexp_matches(${cell}, '^\d{4}[-/]') THEN try(${cell}::TIMESTAMPTZ)::TIMESTAMP
    END`,
  };
}
