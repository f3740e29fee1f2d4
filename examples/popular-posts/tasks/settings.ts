// Checks of parameters. Each returns the value, or names the parameter and what it should be.
import { InputError } from "retweet-dag";

export function refuse(name: string, expected: string, value: unknown): never {
  throw new InputError(`\`${name}\` must be ${expected}, not ${JSON.stringify(value)}`);
}

export function oneOf<Choice extends string>(name: string, value: unknown, choices: readonly Choice[]): Choice {
  return choices.find((choice) => choice === value) ?? refuse(name, `one of ${choices.join(", ")}`, value);
}

export function whole(name: string, value: unknown, least: number, most: number): number {
  const fits = typeof value === "number" && Number.isInteger(value) && value >= least && value <= most;
  return fits ? value : refuse(name, `a whole number from ${least} to ${most}`, value);
}

export function aboveZero(name: string, value: unknown): number {
  const fits = typeof value === "number" && Number.isFinite(value) && value > 0;
  return fits ? value : refuse(name, "a number above 0", value);
}

export const treeCount = (name: string, value: unknown) => whole(name, value, 1, 10_000);
