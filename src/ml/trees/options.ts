// The options that both boosters have, and how options are checked.
import * as v from "valibot";

export const wholeNumber = (least: number, most: number, fallback: number) =>
  v.optional(v.pipe(v.number(), v.integer(), v.minValue(least), v.maxValue(most)), fallback);

export const amount = (fallback: number) => v.optional(v.pipe(v.number(), v.finite(), v.minValue(0)), fallback);

export const fraction = (fallback: number) => v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(1)), fallback);

export const boostingOptions = {
  loss: v.optional(v.picklist(["squared", "logistic"]), "squared"),
  trees: wholeNumber(0, 1e6, 100),
  learningRate: v.optional(v.pipe(v.number(), v.finite(), v.gtValue(0)), 0.1),
  earlyStopping: wholeNumber(0, 1e6, 0),
  columnFraction: fraction(1),
  seed: wholeNumber(0, 2 ** 32 - 1, 0),
};

type Parsed<Entries extends v.ObjectEntries> = v.InferOutput<v.ObjectSchema<Entries, undefined>>;
export type BoostingOptions = Parsed<typeof boostingOptions>;

/** Fills in the defaults. */
export function parseOptions<Entries extends v.ObjectEntries>(entries: Entries, options: unknown): Parsed<Entries> {
  const result = v.safeParse(v.strictObject(entries), options);
  if (result.success) return result.output;
  const [issue] = result.issues;
  const name = v.getDotPath(issue);
  if (name === null || name in entries) throw new RangeError(`option ${name ?? "list"}: ${issue.message}`);
  throw new RangeError(`unknown option ${name}; the options are ${Object.keys(entries).join(", ")}`);
}
