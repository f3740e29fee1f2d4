// Scratch folders and databases that last for one test.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { withDatabase } from "../../src/table/database.ts";
import { parquet, sql } from "../../src/table/sql.ts";

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "dag-table-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function inDatabase(work, cpus = 1) {
  const scratch = scratchFolder();
  return withDatabase({ cpus, scratch }, (database) => work(database, scratch));
}

export const parquetRows = (path) => inDatabase((database) => database.rows(sql`FROM ${parquet(path)}`));
