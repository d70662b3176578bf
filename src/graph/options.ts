import { checkOptions as checkAnyOptions, type Rule } from "../errors/option-rules.js";
import { GraphError } from "./errors.js";
import { isId } from "./ids.js";

export { COUNT, PROPERTY_NAME } from "../errors/option-rules.js";

/** A rule for each option. */
export type Rules<Options> = Readonly<Record<keyof Options, Rule>>;

export const VERTEX_ID: Rule = ["the id of a vertex", isId];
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
