import { inspect } from "node:util";

/** One line about a value for an error message, however large or strange the value is. */
export function preview(value: unknown): string {
  return inspect(value, { depth: 1, breakLength: Infinity, maxArrayLength: 5, maxStringLength: 80 }).slice(0, 200);
}

/** The text of whatever was thrown, which need not be an `Error`. */
export function messageOf(thrown: unknown): string {
  try {
    if (thrown instanceof Error) return String(thrown.message || thrown.name);
    return typeof thrown === "string" ? thrown : preview(thrown);
  } catch {
    return "something that throws when it is looked at";
  }
}
