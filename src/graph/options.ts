import { checkOptions as checkAnyOptions, type Rule } from "../errors/option-rules.js";
import { GraphError } from "./errors.js";
import { isId } from "./ids.js";

/** A rule for each option. */
export type Rules<Options> = Readonly<Record<keyof Options, Rule>>;

export const COUNT: Rule = ["a whole number, 0 or more", (value) => Number.isInteger(value) && (value as number) >= 0];
export const VERTEX_ID: Rule = ["the id of a vertex", isId];
export const PROPERTY_NAME: Rule = ["the name of a property", (value) => typeof value === "string"];
export const SIGNAL: Rule = [
  "an AbortSignal",
  (value) => typeof (value as AbortSignal | null)?.throwIfAborted === "function",
];

/** Returns the options, or throws a `GraphError`. */
export function checkOptions<Options>(
  owner: string,
  options: object,
  rules: Rules<Options>,
  required?: keyof Options,
): Options {
  const isMissing = required !== undefined && (options as Options | undefined)?.[required] === undefined;
  checkAnyOptions<object>(owner, isMissing ? { ...options, [required]: null } : options, rules, GraphError);
  return options as Options;
}
