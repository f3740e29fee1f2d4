// Writes pipeline.schema.json, with which editors complete and check pipeline.yaml.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { toJsonSchema } from "@valibot/to-json-schema";
import { EXTENSION_KEY, pipelineSchema } from "../src/dag/load/schema.ts";

export const jsonSchema = {
  title: "A dag pipeline",
  ...toJsonSchema(pipelineSchema),
  patternProperties: { [EXTENSION_KEY.source]: {} },
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(new URL("../pipeline.schema.json", import.meta.url), `${JSON.stringify(jsonSchema, null, 2)}\n`);
}
