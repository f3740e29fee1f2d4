// Section 2: the data of the paper's Figure 1, from the training rows.
import { writeFileSync } from "node:fs";
import type { Figure, FigureRow, Task } from "retweet-dag";
import { writeCsvRows } from "retweet-dag/table/csv";
import { withDatabase } from "retweet-dag/table/database";
import { identifier, parquet, type Sql, sql } from "retweet-dag/table/sql";
import { noteOn } from "./score.ts";

type Inputs = { tweets: string; labels: string; about: string };
type Outputs = { month: string; hour: string; mentions: string; figures: string };

const analysis: Task<Inputs, Outputs> = (context) =>
  withDatabase(context, async (database) => {
    const { inputs, outputs } = context;
    const note = noteOn(inputs.about);

    async function chartsBy(x: keyof Outputs, value: Sql, kind: "bar" | "line", measures: string[]): Promise<Figure[]> {
      const rows = await database.rows<FigureRow>(sql`
        SELECT ${value} AS ${identifier(x)}, count(*) AS tweets, sum(greatest(retweets, 0))::BIGINT AS retweets,
          sum(greatest(retweets, 0)) / count(*) AS "retweets per tweet"
        FROM ${parquet(inputs.tweets)} JOIN ${parquet(inputs.labels)} USING (row)
        GROUP BY 1 ORDER BY 1`);
      const header = [...Object.keys(rows[0]), ...(note ? ["note"] : [])];
      writeCsvRows(
        outputs[x],
        header,
        rows.map((row) => header.map((name) => row[name] ?? note ?? "")),
      );
      return measures.map((y) => ({ kind, title: `Figure 1: ${y} by ${x}`, note, x, y, rows }));
    }

    const figures = [
      ...(await chartsBy("month", sql`strftime(time, '%Y-%m')`, "bar", ["tweets", "retweets"])),
      ...(await chartsBy("hour", sql`hour(time)`, "line", ["tweets", "retweets"])),
      ...(await chartsBy("mentions", sql`len(mentions)`, "line", ["retweets per tweet"])),
    ];
    writeFileSync(outputs.figures, JSON.stringify(figures));
  });

export default analysis;
