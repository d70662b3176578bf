import { checkRules, type Rule } from "../errors/option-rules.js";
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

/**
 * Refuses a wrong, missing or misspelt option, and returns the options. Only a plain object is looked at: a function
 * passed by name, as in `step("read", readGraph)`, gets a step's context in their place.
 */
export function checkOptions<Options>(
  owner: string,
  options: object,
  rules: Rules<Options>,
  required?: keyof Options,
): Options {
  if (Object.getPrototypeOf(options) === Object.prototype) {
    const given = required === undefined ? options : { ...options, [required]: (options as Options)[required] ?? null };
    checkRules(owner, given, rules, GraphError);
  }
  return options as Options;
}
