// npm run bench [-- WORD…]: runs the cases whose `suite/case` name contains one of the words, or all.
import { readdirSync } from "node:fs";
import { compare, type Suite } from "./measure.ts";

const words = process.argv.slice(2);
const suites = new URL("./suites/", import.meta.url);

for (const file of readdirSync(suites).sort()) {
  const suite: Suite = (await import(new URL(file, suites).href)).default;
  for (const [caseName, prepare] of Object.entries(suite)) {
    const name = `${file.replace(/\.ts$/, "")}/${caseName}`;
    if (words.length > 0 && !words.some((word) => name.includes(word))) continue;
    const comparison = await prepare();
    const results = await compare(comparison);
    const ourSeconds = results.get("dag")?.seconds ?? Number.NaN;
    console.log(`${name} (median of ${comparison.repeats ?? 3})`);
    for (const [contender, { seconds, quality }] of results) {
      const ratio = contender === "dag" ? "" : `${(seconds / ourSeconds).toFixed(2)}×`;
      const score = quality === undefined ? "" : `${comparison.quality} ${quality.toPrecision(5)}`;
      console.log(`  ${contender.padEnd(24)}${seconds.toFixed(3).padStart(9)} s ${ratio.padStart(8)}  ${score}`);
    }
  }
}
