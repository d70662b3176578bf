import { fileURLToPath } from "node:url";
import { preview } from "../errors/message.js";
import { checkOptions as checkOwnersOptions, schemeOf, ENCODING, type Rule } from "../errors/option-rules.js";
import { MAX_ROW_BYTES } from "../text/row-cutter.js";
import { FlowError } from "../index.js";

export const TEXT_RULES = {
  encoding: ENCODING,
  maxRowBytes: [
    `a whole number from 1 to ${MAX_ROW_BYTES}`,
    (value) => typeof value === "number" && Number.isInteger(value) && value > 0 && value <= MAX_ROW_BYTES,
  ],
} satisfies Record<string, Rule>;

export const COLUMNS: Rule = [
  "an array of different names",
  (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((name) => typeof name === "string") &&
    new Set(value).size === value.length,
];

export const TOTALS: Rule = ['"skip" or "keep"', (value) => value === "skip" || value === "keep"];

export function invalidArgument(caller: string, name: string, expected: string, value: unknown): FlowError {
  return new FlowError("INVALID_OPTION", `${caller}() needs ${name} to be ${expected}, but got ${preview(value)}`);
}

export const checkOptions: typeof checkOwnersOptions = (caller, options, rules) =>
  checkOwnersOptions(`${caller}()`, options, rules);

export function toPath(caller: string, path: string | URL): string {
  const scheme = schemeOf(String(path));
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
