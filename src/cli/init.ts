// `dag init`.
import { quoteWord } from "../dag/load/script.ts";
import { startProject } from "../init/init.ts";
import type { Handler } from "./flags.ts";
import { count, print, printJson } from "./format.ts";

export const initCommand: Handler = async ({ operands: [template, folder = "."], flags }) => {
  const { files, firstRun } = startProject(template, folder);
  if (flags.json) return printJson({ folder, files });
  const steps = [...(folder === "." ? [] : [`cd ${quoteWord(folder)}`]), `npx dag ${firstRun}`, "npx dag report"];
  print([`Wrote ${count(files.length, "file")}; pipeline.yaml is the one to read first. Next:`, ...steps].join("\n  "));
};
