// Installs the TypeScript hooks. Node preloads it, so a task's own workers and forks get them too.
import module from "node:module";

const compiledFolder = new URL(import.meta.url).searchParams.get("compiled") ?? "";
const hooksUrl = new URL("./hooks.js", import.meta.url);
const { registerHooks } = module as { registerHooks?(hooks: unknown): void };

// Direct hooks, from Node 22.15, spare the start of a thread.
if (registerHooks) {
  const hooks: typeof import("./hooks.ts") = await import(hooksUrl.href);
  hooks.initialize(compiledFolder);
  registerHooks(hooks);
} else {
  module.register(hooksUrl, { data: compiledFolder });
}
