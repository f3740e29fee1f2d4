// Finds the name that a user probably meant.
import { createRequire } from "node:module";

const MOST_LISTED = 12;

export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  // Required on demand, since only mistakes need it.
  const { distance }: typeof import("fastest-levenshtein") = createRequire(import.meta.url)("fastest-levenshtein");
  const typed = name.toLowerCase();
  let best: string | undefined;
  let fewestEdits = Number.POSITIVE_INFINITY;
  for (const candidate of candidates) {
    const valid = candidate.toLowerCase();
    const edits = distance(typed, valid);
    const allowed = typed.length > 3 ? Math.max(2, typed.length / 3) : typed.length - 1;
    const close = edits <= allowed || (typed.length > 2 && valid.includes(typed));
    if (close && edits < fewestEdits) [best, fewestEdits] = [candidate, edits];
  }
  return best;
}

/** A sentence to append to an error: the nearest name, or else the choices if they are few. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const choices = [...candidates];
  const best = nearest(name, choices);
  if (best !== undefined) return ` Did you mean "${best}"?`;
  return choices.length > 0 && choices.length <= MOST_LISTED ? ` The choices are ${choices.join(", ")}.` : "";
}
