// SQL text in which every interpolated value stays data.

export class Sql {
  readonly text: string;

  /** `text` is trusted as it is. Everything else goes through `sql`. */
  constructor(text: string) {
    this.text = text;
  }
}

export type SqlValue = Sql | string | number | bigint | boolean | null | readonly SqlValue[];

function literal(value: SqlValue): string {
  if (value instanceof Sql) return value.text;
  if (value === null) return "NULL";
  if (typeof value === "object") return `[${value.map(literal).join(", ")}]`;
  if (typeof value === "string") {
    const quoted = `'${value.replaceAll("'", "''")}'`;
    // A NUL would end the statement's text.
    return value.includes("\0") ? `(${quoted.replaceAll("\0", "' || chr(0) || '")})` : quoted;
  }
  if (typeof value === "number" && !Number.isSafeInteger(value)) return `'${value}'::DOUBLE`;
  if (value === undefined) throw new TypeError("an undefined value was put into SQL");
  // After a minus sign, a bare negative number would begin a comment.
  return Number(value) < 0 ? `(${value})` : String(value);
}

/** Strings, numbers and arrays become literals; other `sql` fragments are spliced in. Backslashes stay as typed. */
export function sql(parts: TemplateStringsArray, ...values: SqlValue[]): Sql {
  return new Sql(String.raw(parts, ...values.map(literal)));
}

/** The name of a column or table. */
export function identifier(name: string): Sql {
  return new Sql(`"${name.replaceAll('"', '""')}"`);
}

export function joinSql(items: readonly SqlValue[], separator = sql`, `): Sql {
  return new Sql(items.map(literal).join(separator.text));
}

/** A whole query in parentheses, even if it ends in a semicolon or a comment. */
export function subquery(query: Sql): Sql {
  return new Sql(`(${query.text.trimEnd().replace(/;$/, "")}\n)`);
}

/** A path for DuckDB's readers, which would take `[`, `*` and `?` in it as a pattern. */
export function exactPath(path: string): Sql {
  return sql`${path.replace(/[[*?]/g, "[$&]")}`;
}

/** Parquet files as a table, for a FROM clause. */
export function parquet(paths: string | readonly string[]): Sql {
  return sql`read_parquet(${[paths].flat().map(exactPath)}, hive_partitioning = false)`;
}
