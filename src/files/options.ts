import type { StandardSchemaV1 } from "@standard-schema/spec";
import { fileURLToPath } from "node:url";
import { TextDecoder } from "node:util";
import { preview } from "../errors/message.js";
import { checkRules, type Rule } from "../errors/option-rules.js";
import { MAX_ROW_BYTES } from "../text/row-cutter.js";
import { FlowError } from "../index.js";

export const TEXT_RULES = {
  encoding: ['a name such as "utf-8", "utf-16le" or "windows-1252"', isEncoding],
  maxRowBytes: [
    `a whole number from 1 to ${MAX_ROW_BYTES}`,
    (value) => typeof value === "number" && Number.isInteger(value) && value > 0 && value <= MAX_ROW_BYTES,
  ],
} satisfies Record<string, Rule>;

export const DELIMITER: Rule = [
  "text without a quote mark or line break",
  (value) => typeof value === "string" && /^[^"\r\n\ufeff]+$/.test(value),
];

export const COLUMNS: Rule = [
  "an array of different names",
  (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((name) => typeof name === "string") &&
    new Set(value).size === value.length,
];

export const TOTALS: Rule = ['"skip" or "keep"', (value) => value === "skip" || value === "keep"];

export const SCHEMA: Rule = [
  "a Standard Schema, such as one from Zod or Valibot",
  (value) => typeof (value as StandardSchemaV1 | null)?.["~standard"]?.validate === "function",
];

export function invalidArgument(caller: string, name: string, expected: string, value: unknown): FlowError {
  return new FlowError("INVALID_OPTION", `${caller}() needs ${name} to be ${expected}, but got ${preview(value)}`);
}

/** An ignored option, such as another library's `append`, would lose data without a word. */
export function checkOptions<Options extends object>(
  caller: string,
  options: Options,
  rules: Readonly<Record<keyof Options & string, Rule>>,
): void {
  if (typeof options !== "object" || options === null)
    throw invalidArgument(caller, "its options", "an object", options);
  // A function passed by name, as in `mapJoin(readCsv, row)`, gets a step's context in place of its options.
  if (Object.getPrototypeOf(options) === Object.prototype) checkRules(`${caller}()`, options, rules);
}

export function toPath(caller: string, path: string | URL): string {
  // A Windows drive has one letter, and a scheme more.
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(String(path))?.[1].toLowerCase();
  if (scheme && scheme !== "file") {
    const advice = caller.startsWith("read")
      ? "Download the file first, or pass a stream"
      : "Use a local path, and copy the file";
    throw new FlowError("INVALID_OPTION", `${caller}() takes local files, not ${scheme}:// addresses. ${advice}`);
  }
  if (path instanceof URL || scheme) return fileURLToPath(path);
  if (typeof path !== "string" || path === "") throw invalidArgument(caller, "its path", 'a file name or "-"', path);
  return path;
}

function isEncoding(label: unknown): boolean {
  try {
    return new TextDecoder(label as string).encoding !== "";
  } catch {
    return false;
  }
}
