// The sizes past which a pipeline is refused. All lie far above real use.

export const LIMITS = {
  fileBytes: 16 * 2 ** 20,
  nesting: 64,
  tasks: 100_000,
  /** In one file with its aliases written out, or in one parameter with its lookups written out. */
  values: 1_000_000,
  /** Looked-up values and dependencies, over all tasks. */
  links: 5_000_000,
  /** Characters in one value with its lookups written out. */
  text: 1_000_000,
};

export function overLimit(what: string, limit: number): string {
  return `${what}: the limit is ${limit.toLocaleString("en-US")}.`;
}
