// Replaces lookups by their values.
import { LIMITS, overLimit } from "./limits.ts";
import { didYouMean } from "./suggest.ts";
import { hasLookups, type Lookup, parseTemplate, type Template } from "./template.ts";
import { describe, fail, list, mapping, type Place, scalar, type Tree } from "./tree.ts";

/** Answers one kind of lookup. For `${{ params.a.b }}`, `path` is "a.b". */
export type Provider = (path: string, place: Place) => Tree;

/** The kinds of lookup that a field may use, by their first word. */
export type Scope = Record<string, Provider>;

const KINDS = ["params", "matrix", "tasks", "inputs", "outputs"];

/** Words from other tools, and what to write here. */
const ADVICE = new Map([
  ["env", "Write $NAME in the command."],
  ["resources", "The command gets its share of processors as $DAG_CPUS."],
  ["cpus", "The command gets its share of processors as $DAG_CPUS."],
  ["scratch", "The command gets that folder as $DAG_SCRATCH."],
]);

export function resolve(tree: Tree, scope: Scope): Tree {
  if (tree.final || tree.kind === "nothing" || (tree.kind === "scalar" && !hasLookups(tree))) return tree;
  let resolved: Tree;
  if (tree.kind === "list") {
    const items = tree.items.map((item) => resolve(item, scope));
    resolved = list(tree, items);
  } else if (tree.kind === "map") {
    resolved = mapping(tree, new Map([...tree.entries].map(([key, entry]) => [key, resolve(entry, scope)])));
  } else {
    const template = parseTemplate(tree);
    const [first] = template;
    const alone = template.length === 1 && typeof first !== "string";
    const found = alone ? look(first, scope) : scalar(tree, interpolate(template, scope));
    resolved = { ...found, source: tree.source, offset: tree.offset, final: true };
  }
  if (resolved.size > LIMITS.values) fail(tree, overLimit("too many values once lookups are expanded", LIMITS.values));
  resolved.keyOffset = tree.keyOffset;
  return resolved;
}

export function look(lookup: Lookup, scope: Scope): Tree {
  const expression = expressionOf(lookup, scope);
  const [kind] = expression.split(".", 1);
  if (Object.hasOwn(scope, kind)) return scope[kind](expression.slice(kind.length + 1), lookup);

  const available = Object.keys(scope);
  if (KINDS.includes(kind)) fail(lookup, `"${kind}" cannot be looked up here, only ${available.join(", ")}.`);
  if (!/^\w+$/.test(kind)) fail(lookup, `"${expression}" is not a name. A lookup has no operators or functions.`);
  const advice = ADVICE.has(kind) ? ` ${ADVICE.get(kind)}` : didYouMean(kind, available);
  return fail(lookup, `unknown lookup "${kind}".${advice}`);
}

export function expressionOf(lookup: Lookup, scope: Scope): string {
  return interpolate(lookup.parts, scope).trim();
}

function interpolate(template: Template, scope: Scope): string {
  let text = "";
  for (const part of template) {
    if (typeof part === "string") {
      text += part;
      continue;
    }
    const found = look(part, scope);
    if (found.kind !== "scalar" || found.value === null) {
      fail(part, `${expressionOf(part, scope)} is ${describe(found)}, which cannot be part of a longer text.`);
    }
    text += found.text;
    if (text.length > LIMITS.text) fail(part, overLimit("too many characters in one value", LIMITS.text));
  }
  return text;
}

interface Descent {
  place: Place;
  /** What to call a name that is not there. */
  noun: string;
  /** Prepares a value on the way down. */
  open?(tree: Tree): Tree;
}

/** Follows a dotted path. Keys may hold dots themselves, and a list's items go by their numbers. */
export function descend(root: Tree, path: string, { place, noun, open }: Descent): Tree {
  const steps = path === "" ? [] : path.split(".");
  let tree = root;
  for (let done = 0; done < steps.length && tree.kind !== "nothing"; ) {
    tree = open?.(tree) ?? tree;
    let child: Tree | undefined;
    let end = done;
    while (!child && end < steps.length) child = childOf(tree, steps.slice(done, ++end).join("."));
    if (!child) fail(place, unknownName(root, path, noun));
    [tree, done] = [child, end];
  }
  return tree;
}

function childOf(tree: Tree, key: string): Tree | undefined {
  if (tree.kind === "map") return tree.entries.get(key);
  return tree.kind === "list" && /^\d+$/.test(key) ? tree.items[Number(key)] : undefined;
}

export function unknownName(root: Tree, path: string, noun: string): string {
  const advice = /\s[^\w\s]+\s|\(/.test(path) ? " A lookup has no operators or functions." : "";
  return `unknown ${noun} "${path}".${advice || didYouMean(path, dottedNames(root, ""))}`;
}

function dottedNames(tree: Tree, prefix: string): string[] {
  if (tree.kind !== "map") return [];
  return [...tree.entries].flatMap(([key, entry]) => [prefix + key, ...dottedNames(entry, `${prefix}${key}.`)]);
}
