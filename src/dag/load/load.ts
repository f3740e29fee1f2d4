// Loads pipeline.yaml. It reads no file but that one and params.local.yaml, so its result can be cached.
import { dirname, resolve as resolvePath } from "node:path";
import type { LoadOptions, Pipeline } from "../pipeline.ts";
import { linkTasks } from "./graph.ts";
import { resolve } from "./lookup.ts";
import { readParams } from "./params.ts";
import { checkShape } from "./schema.ts";
import { baseName } from "./select.ts";
import { TaskBuilder } from "./tasks.ts";
import { asBoolean, asMap, asText, fail, field, type Mapping, mapping, type Tree, toValue } from "./tree.ts";
import { readYaml } from "./yaml.ts";

export function loadPipeline(options: LoadOptions): Pipeline {
  const { file } = options;
  const root = dirname(resolvePath(file));
  const document = checkShape(readYaml(file));
  const params = readParams(document, options);
  const builder = new TaskBuilder(asMap(field(document, "tasks") ?? mapping(document), '"tasks"'), params, root);
  const declared = builder.build();

  const matrices = new Map(builder.matrices.map((name) => [name, [] as string[]]));
  for (const task of declared) matrices.get(baseName(task.name))?.push(task.name);
  const defaults = field(document, "default");
  const setting = <Result>(key: string, read: (tree: Tree) => Result) => {
    const tree = field(document, key);
    return tree && read(resolve(tree, builder.scope));
  };
  return {
    file,
    root,
    params: toValue(params) as Pipeline["params"],
    tasks: linkTasks(declared, root, file),
    matrices: Object.fromEntries(matrices),
    disabled: builder.disabled(),
    defaultTargets: defaults ? builder.named(defaults, false) : declared.map((task) => task.name),
    rank: setting("rank", (tree) => readRank(asMap(tree, '"rank"'))),
    remote: setting("remote", readRemote),
    slurm: setting("slurm", (tree) => readSlurm(asMap(tree, '"slurm"'), builder)),
  };
}

function optionalText(parent: Mapping, key: string): string | undefined {
  const tree = field(parent, key);
  return tree && asText(tree, `"${key}"`);
}

function readRank(rank: Mapping): Pipeline["rank"] {
  const goal = optionalText(rank, "goal") ?? "min";
  if (goal !== "min" && goal !== "max") fail(rank, `"goal" must be min or max, not "${goal}".`);
  return { by: optionalText(rank, "by") ?? fail(rank, '"rank" needs the key "by".'), goal };
}

/** An address that looks up an empty parameter means no remote, so each user can set one locally. */
function readRemote(tree: Tree): Pipeline["remote"] {
  const remote = tree.kind === "map" ? tree : mapping(tree, new Map([["url", tree]]));
  const [url, readonly] = [optionalText(remote, "url"), field(remote, "readonly")];
  return url ? { url, readonly: readonly ? asBoolean(readonly, '"readonly"') : false } : undefined;
}

function readSlurm(slurm: Mapping, builder: TaskBuilder): Pipeline["slurm"] {
  const [partition, account, time] = ["partition", "account", "time"].map((key) => optionalText(slurm, key));
  return { partition, account, time, local: builder.named(field(slurm, "local"), true) };
}
