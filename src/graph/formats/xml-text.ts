import { preview } from "../../errors/message.js";
import type { Column, Columns } from "../columns.js";
import { GraphError } from "../errors.js";
import { every, rowWriter } from "./contents.js";
import { valueText } from "./values.js";

export const PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n';
/** Parsers turn a raw tab or line break in an attribute into a space, and a raw CR anywhere into an LF. */
const ESCAPES: Record<string, string> = {
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "\t": "&#9;",
  "\n": "&#10;",
  "\r": "&#13;",
};
const NOT_PLAIN = /[&<>"]|[^ -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

export function escaped(value: unknown): string {
  const text = valueText(value) ?? "";
  if (typeof value === "number") return text;
  return text.replace(NOT_PLAIN, (character) => {
    if (character in ESCAPES) return ESCAPES[character];
    throw new GraphError(
      "INVALID_PROPERTY",
      `XML cannot hold the character ${JSON.stringify(character)} in ${preview(text)}. Use json`,
    );
  });
}

/** The narrowest type, under the name that both formats give it, that holds every value. */
export function typeOf(column: Column): string {
  const all = (test: (value: unknown) => boolean): boolean =>
    every(column, column.length, (value) => value === undefined || value === null || test(value));
  if (all((value) => typeof value === "boolean")) return "boolean";
  if (all((value) => Number.isSafeInteger(value) || (typeof value === "bigint" && BigInt.asIntN(64, value) === value)))
    return "long";
  return all((value) => typeof value === "number") ? "double" : "string";
}

/** Gives the elements for the properties that are set in a row. */
export function elementWriter(
  columns: Columns,
  element: (position: number, text: string) => string,
): (row: number) => string {
  return rowWriter(columns, (_, position) => (value) => (value === null ? "" : element(position, escaped(value))));
}

/** The rest of an element, after its attributes. */
export const closed = (name: string, content: string): string => (content === "" ? "/>\n" : `>${content}</${name}>\n`);
