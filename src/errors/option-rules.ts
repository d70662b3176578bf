import type { StandardSchemaV1 } from "@standard-schema/spec";
import { FlowError } from "./flow-error.js";
import { preview } from "./message.js";

/** What an option must be, in words and as a test. */
export type Rule = readonly [wanted: string, allows: (value: unknown) => boolean];

export const TEXT: Rule = ["some text", (value) => typeof value === "string" && value !== ""];
export const LOCAL_PATH: Rule = ["a path on this machine", (value) => TEXT[1](value) && !schemeOf(value as string)];
export const BOOLEAN: Rule = ["true or false", (value) => typeof value === "boolean"];
export const OBJECT: Rule = ["an object", (value) => typeof value === "object" && value !== null];
export const FUNCTION: Rule = ["a function", (value) => typeof value === "function"];
export const AMOUNT: Rule = ["a number above 0", (value) => typeof value === "number" && value > 0];
export const NOT_NEGATIVE: Rule = ["a number, 0 or more", (value) => typeof value === "number" && value >= 0];
export const DURATION: Rule = ["a number of milliseconds, 0 or more", NOT_NEGATIVE[1]];
/** Unlike {@link wholeNumber}, this refuses `Infinity`. */
export const COUNT: Rule = ["a whole number, 0 or more", (value) => Number.isInteger(value) && (value as number) >= 0];
export const PROPERTY_NAME: Rule = ["the name of a property", (value) => typeof value === "string"];
export const DELIMITER: Rule = [
  "text without a quote mark or line break",
  (value) => typeof value === "string" && /^[^"\r\n\ufeff]+$/.test(value),
];
export const ENCODING: Rule = ['a name such as "utf-8", "utf-16le" or "windows-1252"', isEncoding];
export const SCHEMA: Rule = [
  "a Standard Schema, such as one from Zod or Valibot",
  (value) => typeof (value as StandardSchemaV1 | null)?.["~standard"]?.validate === "function",
];

/** The `s3` of `s3://bucket/key`, which as a path would make a folder `s3:`. A Windows drive has only one letter. */
export function schemeOf(path: string): string | undefined {
  return /^([a-z][a-z\d+.-]+):\/\//i.exec(path)?.[1].toLowerCase();
}

function isEncoding(label: unknown): boolean {
  try {
    return new TextDecoder(label as string).encoding !== "";
  } catch {
    return false;
  }
}

export function wholeNumber(least: number): Rule {
  const allows = (value: unknown): boolean =>
    typeof value === "number" && value >= least && Math.floor(value) === value;
  return [`a whole number, ${least} or more`, allows];
}

export function either(...rules: Rule[]): Rule {
  return [rules.map(([wanted]) => wanted).join(", or "), (value) => rules.some(([, allows]) => allows(value))];
}

type ErrorClass = new (code: "INVALID_OPTION", message: string) => Error;

/**
 * {@link checkRules} for a function that may be passed by name, as in `step("read", readGraph)`. It then gets a step's
 * context in place of its options, so only a plain object is looked at.
 */
export function checkOptions<Options extends object>(
  owner: string,
  options: Options,
  rules: Readonly<Record<keyof Options & string, Rule>>,
  Refusal: ErrorClass = FlowError,
): void {
  if (typeof options !== "object" || options === null)
    checkRules(owner, { "its options": options }, { "its options": OBJECT }, Refusal);
  else if (Object.getPrototypeOf(options) === Object.prototype) checkRules(owner, options, rules, Refusal);
}

/** Refuses a wrong or misspelt option. The message shows no text that was given, since that may be a secret. */
export function checkRules(
  owner: string,
  options: object,
  rules: Readonly<Record<string, Rule>>,
  Refusal: ErrorClass = FlowError,
): void {
  for (const [name, value] of Object.entries(options) as [string, unknown][]) {
    if (value === undefined) continue;
    if (!Object.hasOwn(rules, name)) throw new Refusal("INVALID_OPTION", noSuchOption(owner, name, Object.keys(rules)));
    const [wanted, allows] = rules[name];
    if (allows(value)) continue;
    const given = typeof value === "number" || value === null ? String(value) : `another ${typeof value}`;
    throw new Refusal("INVALID_OPTION", `${owner} needs ${name} to be ${wanted}, but got ${given}`);
  }
}

/** What is wrong with a value, if anything. It shows the value, so it is not for options that may hold a secret. */
export function problemWith(name: string, value: unknown, rule: Rule): string | undefined {
  return rule[1](value) ? undefined : `${name} must be ${rule[0]}, but is ${preview(value)}`;
}

/** A misspelt option would otherwise be ignored, and with it a limit or a timeout. */
export function unknownOptions(options: object, known: readonly string[], owner: string): string[] {
  return Object.entries(options)
    .filter(([name, value]) => value !== undefined && !known.includes(name))
    .map(([name]) => noSuchOption(owner, name, known));
}

function noSuchOption(owner: string, name: string, known: readonly string[]): string {
  return `${owner} has no option "${name}"; it takes ${known.join(", ") || "none"}`;
}
