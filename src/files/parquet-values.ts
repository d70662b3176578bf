import type { SchemaElement, SchemaTree } from "hyparquet";
import { DAY_MS } from "../support/time.js";
import { parseJson } from "../text/json-exact.js";
import { toText } from "../text/json-text.js";
import {
  decimalText,
  decodeVariant,
  DOUBLE_DIGITS,
  timeText,
  variantDecimal,
  type Parsers,
} from "./parquet-variant.js";

/* hyparquet rounds decimals, cuts timestamps and loses some keys of maps. These keep them. */

type Restore = (stored: unknown, parsers: Parsers) => unknown;

const MAX_DATE_MS = 8.64e15;

/**
 * Changes the schema so that the library leaves wide decimals, maps and variants as they are stored, at any depth. Gives the
 * function that makes a column's value of that, if one is needed. `isWrapper` marks the repeated group of a list.
 */
export function takeOverDecoding(node: SchemaTree, isWrapper = false): Restore | undefined {
  const restore = restoreOne(node, isWrapper);
  if (!restore) return undefined;
  if (node.element.repetition_type === "REPEATED")
    return (list, parsers) => (list as unknown[]).map((item) => restore(item, parsers));
  return (stored, parsers) => (stored === null || stored === undefined ? stored : restore(stored, parsers));
}

function restoreOne(node: SchemaTree, isWrapper: boolean): Restore | undefined {
  const { element, children } = node;
  if (children.length === 0) return timeOfDay(element) ?? takeOverDecimal(element, DOUBLE_DIGITS);
  if (element.logical_type?.type === "VARIANT") {
    element.logical_type = undefined;
    const unshred = takeOverVariant(node);
    return (stored, parsers) => unshred(stored, fieldsOf(stored).metadata as Uint8Array, parsers) ?? null;
  }
  const [first] = children;
  if (isWrapper && children.length === 1) return takeOverDecoding(first);
  const wraps = children.length === 1 && first.element.repetition_type === "REPEATED";
  if (wraps && element.converted_type === "LIST" && first.children.length <= 1) return takeOverDecoding(first, true);
  if (wraps && element.converted_type === "MAP" && first.children.length === 2) {
    element.converted_type = undefined;
    const restoreEntries = takeOverDecoding(first) ?? ((entries) => entries);
    const [key, value] = first.children.map((child) => child.element.name);
    return (map, parsers) => {
      const entries = restoreEntries(fieldsOf(map)[first.element.name], parsers) as Record<string, unknown>[];
      return Object.fromEntries(entries.map((entry) => [toText(entry[key], "a key"), entry[value]]));
    };
  }
  const fields = children.flatMap((child) => {
    const restore = takeOverDecoding(child);
    return restore ? [{ name: child.element.name, restore }] : [];
  });
  if (fields.length === 0) return undefined;
  return (struct, parsers) => {
    for (const { name, restore } of fields) fieldsOf(struct)[name] = restore(fieldsOf(struct)[name], parsers);
    return struct;
  };
}

const fieldsOf = (struct: unknown): Record<string, unknown> => struct as Record<string, unknown>;

/** Reads one level of a variant: a binary `value`, a `typed_value` that was shredded out of it, or for an object both. */
type Unshred = (stored: unknown, metadata: Uint8Array, parsers: Parsers) => unknown;

/** Its function gives `undefined` for a field that an object lacks. */
function takeOverVariant({ children }: SchemaTree): Unshred {
  const shredded = children.find(({ element }) => element.name === "typed_value");
  const unshred = shredded && takeOverShredded(shredded);
  return (stored, metadata, parsers) => {
    const { value, typed_value: typed = null } = fieldsOf(stored ?? {});
    const rest = value ? decodeVariant(value as Uint8Array, metadata, parsers) : undefined;
    if (typed === null) return rest;
    const known = unshred!(typed, metadata, parsers);
    return rest ? { ...fieldsOf(rest), ...fieldsOf(known) } : known;
  };
}

function takeOverShredded({ element, children }: SchemaTree): Unshred {
  if (children.length === 0) {
    const textOf = takeOverDecimal(element, -1);
    return timeOfDay(element) ?? ((stored) => (textOf ? variantDecimal(textOf(stored)) : stored));
  }
  if (children[0].element.repetition_type === "REPEATED") {
    element.converted_type = "LIST";
    const unshred = takeOverVariant(children[0].children[0]);
    return (list, ...context) => (list as unknown[]).map((item) => unshred(item, ...context) ?? null);
  }
  const fields = children.map((child) => ({ name: child.element.name, unshred: takeOverVariant(child) }));
  return (struct, ...context) => {
    const entries = fields.map(({ name, unshred }) => [name, unshred(fieldsOf(struct)[name], ...context)] as const);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };
}

/** Leaves a decimal of up to `maxDigits` to the library, which makes it a number. */
function takeOverDecimal(element: SchemaElement, maxDigits: number): ((stored: unknown) => string) | undefined {
  const stated = element.logical_type?.type === "DECIMAL" ? element.logical_type : undefined;
  if (!stated && element.converted_type !== "DECIMAL") return undefined;
  const { precision = 0, scale = 0 } = stated ?? element;
  if (precision <= maxDigits) return void Object.assign(element, { converted_type: "DECIMAL", scale });
  element.converted_type = element.logical_type = undefined;
  return (stored) => decimalText(stored as number | bigint | Uint8Array, scale);
}

/** For a column of times with no date, which the library gives as bare ticks. */
function timeOfDay({
  converted_type: converted,
  logical_type: logical,
}: SchemaElement): ((ticks: unknown) => string) | undefined {
  const unit = logical?.type === "TIME" ? logical.unit : /^TIME_(\w+)/.exec(converted ?? "")?.[1];
  if (unit === undefined) return undefined;
  const digits = unit === "MILLIS" ? 3 : unit === "MICROS" ? 6 : 9;
  return (ticks) => timeText(ticks as number | bigint, digits);
}

/** Whether a column's type allows for times between milliseconds. */
export function mayHaveFineTimes({ element, children }: SchemaTree): boolean {
  const { type, converted_type: converted, logical_type: logical } = element;
  if (type === "INT96" || converted === "TIMESTAMP_MICROS" || logical?.type === "VARIANT") return true;
  return (logical?.type === "TIMESTAMP" && logical.unit !== "MILLIS") || children.some(mayHaveFineTimes);
}

/** Makes a timestamp's value of a Date and the digits that follow its milliseconds. */
type ToTimestamp = (date: Date, finerDigits: string) => unknown;

export const asDate: ToTimestamp = (date) => date;
export const asText: ToTimestamp = (date, finerDigits) => `${date.toISOString().slice(0, -1)}${finerDigits}Z`;

/** The library's hooks for the values that it does not decode alone. */
export function parsersWith(toTimestamp: ToTimestamp): Parsers {
  const fromTicks = (digits: number) => {
    const perMs = 10n ** BigInt(digits);
    return (ticks: bigint): unknown => {
      const rest = ((ticks % perMs) + perMs) % perMs;
      const date = dateAt(Number((ticks - rest) / perMs));
      return date instanceof Date ? toTimestamp(date, digits > 0 ? `${rest}`.padStart(digits, "0") : "") : date;
    };
  };
  return {
    jsonFromBytes: (bytes) => bytes && parseJson(Buffer.from(bytes).toString()),
    dateFromDays: (days) => dateAt(days * DAY_MS),
    timestampFromMilliseconds: toTimestamp === asDate ? (ms) => dateAt(Number(ms)) : fromTicks(0),
    timestampFromMicroseconds: fromTicks(3),
    timestampFromNanoseconds: fromTicks(6),
  };
}

/** Databases store their `infinity` as the last time that there is, which no Date can hold. */
function dateAt(ms: number): Date | number {
  return Math.abs(ms) <= MAX_DATE_MS ? new Date(ms) : Math.sign(ms) * Infinity;
}
