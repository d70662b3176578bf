import type { StandardSchemaV1 } from "@standard-schema/spec";
import { fileURLToPath } from "node:url";
import { TextDecoder } from "node:util";
import { preview } from "../errors/message.js";
import { unknownOption } from "../errors/option-rules.js";
import type { TextOptions } from "../formats/text-input.js";
import { FlowError } from "../index.js";

/** A row has to fit in a string, with room for the text around it. */
const LARGEST_ROW_LIMIT = 256 * 1024 * 1024;

export function invalidOption(caller: string, name: string, expected: string, value: unknown): FlowError {
  return new FlowError("INVALID_OPTION", `${caller}() needs ${name} to be ${expected}, but got ${preview(value)}`);
}

/** An ignored option, such as another library's `append`, would lose data without a word. */
export function checkNames<Options extends object>(
  caller: string,
  options: Options,
  known: readonly (keyof Options & string)[],
): void {
  if (typeof options === "string") throw invalidOption(caller, "its options", "an object", options);
  const unknown = unknownOption(`${caller}()`, options, known);
  if (unknown) throw new FlowError("INVALID_OPTION", unknown);
}

export function toPath(caller: string, path: string | URL): string {
  if (path instanceof URL) return fileURLToPath(path);
  if (typeof path !== "string" || path === "") throw invalidOption(caller, "its path", 'a file name or "-"', path);
  return path;
}

export function checkTextOptions(caller: string, { encoding, maxRowBytes }: TextOptions): void {
  if (
    maxRowBytes !== undefined &&
    !(Number.isInteger(maxRowBytes) && maxRowBytes > 0 && maxRowBytes <= LARGEST_ROW_LIMIT)
  ) {
    throw invalidOption(caller, "`maxRowBytes`", `a whole number from 1 to ${LARGEST_ROW_LIMIT}`, maxRowBytes);
  }
  try {
    new TextDecoder(encoding);
  } catch {
    throw invalidOption(caller, "`encoding`", 'a name such as "utf-8", "utf-16le" or "windows-1252"', encoding);
  }
}

export function checkCsvOptions(caller: string, options: { delimiter?: string; columns?: readonly string[] }): void {
  const { delimiter, columns } = options;
  if (delimiter !== undefined && (typeof delimiter !== "string" || !/^[^"\r\n\ufeff]+$/.test(delimiter))) {
    throw invalidOption(caller, "`delimiter`", "text without a quote mark or line break", delimiter);
  }
  if (columns === undefined) return;
  const names = Array.isArray(columns) && columns.every((name) => typeof name === "string");
  if (!names || columns.length === 0 || new Set(columns).size < columns.length) {
    throw invalidOption(caller, "`columns`", "an array of different names", columns);
  }
}

export function checkSchema(caller: string, schema: StandardSchemaV1 | undefined): void {
  if (schema !== undefined && typeof schema?.["~standard"]?.validate !== "function") {
    throw invalidOption(caller, "`schema`", "a Standard Schema, such as one from Zod or Valibot", schema);
  }
}
