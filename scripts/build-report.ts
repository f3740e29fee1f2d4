// Bundles the report's page with its chart libraries, for `dag report` to embed.
import { buildSync } from "esbuild";

buildSync({
  entryPoints: [
    { in: "src/report/page/main.ts", out: "page" },
    { in: "src/report/page/page.css", out: "page" },
  ],
  outdir: "dist/report",
  bundle: true,
  minify: true,
  format: "iife",
  target: "es2022",
});
