// Any one table with a label column. Its other columns are the features.
import { InputError } from "retweet-dag";
import type { Database } from "retweet-dag/table/database";
import { decimal, type Field, optional, text } from "retweet-dag/table/fields";
import { type Sql, sql } from "retweet-dag/table/sql";
import type { UserTable } from "retweet-dag/table/user-table";
import type { About, Layout, Settings } from "./about.ts";
import { featureColumn } from "./rows.ts";
import type { Source } from "./sources.ts";

const MAX_FEATURES = 2000;
/** How R, pandas and Weka write an empty cell. */
const MISSING = ["na", "n/a", "nan", "null", "?"];
/** The row numbers that pandas saves. In a table sorted by label they would give it away. */
const INDEX_COLUMN = /^(|Unnamed: \d+|__index_level_\d+__)$/;

const isMissing = (cell: Sql) => sql`list_contains(${MISSING}, lower(${cell}))`;

function onlySource(path: string, sources: Source[]): Source {
  if (sources.length === 1) return sources[0];
  const names = sources.map(({ name }) => name).join(", ") || "none";
  throw new InputError(`${path}: with \`label\` set, the data must be one table, but it holds these: ${names}`);
}

function featureField(column: string): Field {
  return optional({
    column,
    expected: "a number; code it as numbers, or list the column in `ignore`",
    parse: (cell, delimiter) => sql`coalesce(${decimal(column).parse(cell, delimiter)}, CASE
      WHEN ${isMissing(cell)} THEN 'NaN'::DOUBLE WHEN lower(${cell}) = 'true' THEN 1 WHEN lower(${cell}) = 'false' THEN 0 END)`,
  });
}

/** `1`, `1.0` and Weka's `'1'` are one class, and so are `Yes` and `yes`. */
function classOf(cell: Sql): Sql {
  const bare = sql`lower(trim(${cell}, ''''))`;
  return sql`coalesce(try_cast(${bare} AS DOUBLE)::VARCHAR, ${bare})`;
}

function labelField(column: string, { threshold, positive }: Settings): Field {
  if (threshold !== null) {
    return {
      column,
      expected: "a number, which `threshold` needs; for named classes set `positive` instead",
      parse: (cell, delimiter) => sql`(${decimal(column).parse(cell, delimiter)} >= ${threshold})::INTEGER`,
    };
  }
  const wanted = classOf(sql`${String(positive)}`);
  return {
    column,
    expected: "a class",
    parse: (cell) => sql`if(${cell} = '' OR ${isMissing(cell)}, NULL, (${classOf(cell)} = ${wanted})::INTEGER)`,
  };
}

function columnName(table: UserTable, setting: string, column: string | number): string {
  const index = table.find(String(column));
  const name = table.columns[index < 0 ? Number(column) - 1 : index];
  if (name !== undefined) return name;
  const known = table.hasHeader ? table.columns.join(", ") : `1 to ${table.columns.length}, as it has no header`;
  throw new InputError(`${table.path}: \`${setting}\` names the column "${column}", but the columns are ${known}`);
}

const featureFields = (names: string[]) =>
  Object.fromEntries(names.map((name, at) => [featureColumn(at), featureField(name)]));

/** Creates `examples` from the training table. */
export async function loadTrainingTable(
  database: Database,
  { path, sources }: { path: string; sources: Source[] },
  settings: Settings,
): Promise<{ layout: Layout; features: string[] }> {
  const table = await onlySource(path, sources).open();
  const label = columnName(table, "label", settings.label ?? "");
  if ((settings.threshold === null) === (settings.positive === null)) {
    throw new InputError(
      `${table.path}: to say which rows of column "${label}" are positive, set either \`threshold\` or \`positive\``,
    );
  }
  const id = settings.id === null ? undefined : columnName(table, "id", settings.id);
  const leftOut = [label, id, ...[settings.ignore].flat().map((column) => columnName(table, "ignore", column))];
  const features = table.columns.filter((name) => !leftOut.includes(name) && !INDEX_COLUMN.test(name));
  if (features.length === 0 || features.length > MAX_FEATURES) {
    throw new InputError(`${table.path}: there must be 1 to ${MAX_FEATURES} feature columns, not ${features.length}`);
  }
  await table.load("loaded", { label: labelField(label, settings), ...featureFields(features) });
  await database.run(sql`CREATE VIEW examples AS FROM loaded`);
  return { layout: { columns: table.columns, label, id }, features };
}

/** Creates `examples` from a table like the training one, with or without its label. */
export async function loadNewTable(
  database: Database,
  { path, sources }: { path: string; sources: Source[] },
  { settings, features }: About,
  { columns, label, id }: Layout,
): Promise<void> {
  const table = await onlySource(path, sources).open([columns, columns.filter((name) => name !== label)]);
  const hasLabel = table.find(label) >= 0;
  await table.load("loaded", {
    ...featureFields(features),
    ...(hasLabel && { given: optional(labelField(label, settings)) }),
    ...(id !== undefined && { id: optional(text(id)) }),
  });
  await database.run(sql`
    CREATE VIEW examples AS
    SELECT *, ${id === undefined ? sql`record + 1` : sql`id`} AS key, ${hasLabel ? sql`given` : null} AS label FROM loaded`);
}
