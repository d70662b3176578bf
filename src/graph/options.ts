import { preview } from "../errors/message.js";
import { unknownOption } from "../errors/option-rules.js";
import { GraphError } from "./errors.js";
import { type Id, isId } from "./ids.js";

/** What an option must be: a test, and the words for an error. */
export interface Rule<T> {
  readonly expected: string;
  readonly holds: (value: unknown) => value is T;
}

export function numberRule(expected: string, holds: (value: number) => boolean): Rule<number> {
  return { expected, holds: (value): value is number => typeof value === "number" && holds(value) };
}

export const COUNT = numberRule("a whole number, 0 or more", (value) => Number.isInteger(value) && value >= 0);
export const VERTEX_ID: Rule<Id> = { expected: "the id of a vertex", holds: isId };
export const PROPERTY_NAME: Rule<string> = {
  expected: "the name of a property",
  holds: (value) => typeof value === "string",
};

export function required<T>(name: string, value: unknown, rule: Rule<T>): T {
  if (rule.holds(value)) return value;
  throw new GraphError("INVALID_OPTION", `${name} must be ${rule.expected}, not ${preview(value)}`);
}

export function optional<T>(name: string, value: unknown, rule: Rule<T>): T | undefined {
  return value === undefined ? undefined : required(name, value, rule);
}

/** Refuses a misspelt option, which would otherwise give a plausible result for the default. */
export function checkNames<Options extends object>(
  owner: string,
  options: Options,
  known: readonly (keyof Options & string)[],
): void {
  const unknown = unknownOption(owner, options, known);
  if (unknown) throw new GraphError("INVALID_OPTION", unknown);
}
