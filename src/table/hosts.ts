// Splits host names by the public suffix list.
import { parse } from "tldts";
import type { Database } from "./database.ts";
import { type Sql, sql, subquery } from "./sql.ts";

/** A table of `host`, `domain` (bbc.co.uk) and `suffix` (co.uk), for each valid name in a query's `host` column. */
export async function hostTable(database: Database, query: Sql): Promise<Sql> {
  const hosts = await database.rows<{ host: string }>(sql`SELECT DISTINCT host FROM ${subquery(query)}`);
  const parts = hosts.flatMap(({ host }) => {
    const { domain, publicSuffix: suffix } = parse(`http://${host}`);
    return domain ? [{ host, domain, suffix }] : [];
  });
  const shape = [{ host: "VARCHAR", domain: "VARCHAR", suffix: "VARCHAR" }];
  return sql`(SELECT unnest(from_json(${JSON.stringify(parts)}, ${JSON.stringify(shape)}), recursive := true))`;
}
