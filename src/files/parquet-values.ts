import type { ParquetParsers, SchemaElement, SchemaTree } from "hyparquet";
import { parseJson } from "../text/json-exact.js";
import { toText } from "../text/json-text.js";

/* hyparquet rounds decimals, cuts timestamps and loses some keys of maps. These keep them. */

type Restore = (stored: unknown) => unknown;

/** A double keeps this many decimal digits. */
const DOUBLE_DIGITS = 15;
const MAX_DATE_MS = 8.64e15;
const DAY_MS = 86_400_000;

/**
 * Changes the schema so that the library leaves wide decimals and maps as they are stored, at any depth. Gives the
 * function that makes a column's value of that, if one is needed. `isWrapper` marks the repeated group of a list.
 */
export function takeOverDecoding(node: SchemaTree, isWrapper = false): Restore | undefined {
  const restore = restoreOne(node, isWrapper);
  if (!restore) return undefined;
  if (node.element.repetition_type === "REPEATED") return (list) => (list as unknown[]).map(restore);
  return (stored) => (stored === null || stored === undefined ? stored : restore(stored));
}

function restoreOne({ element, children }: SchemaTree, isWrapper: boolean): Restore | undefined {
  if (children.length === 0) return takeOverDecimal(element);
  if (element.logical_type?.type === "VARIANT") return undefined;
  const [first] = children;
  if (isWrapper && children.length === 1) return takeOverDecoding(first);
  const wraps = children.length === 1 && first.element.repetition_type === "REPEATED";
  if (wraps && element.converted_type === "LIST" && first.children.length <= 1) return takeOverDecoding(first, true);
  if (wraps && element.converted_type === "MAP" && first.children.length === 2) {
    element.converted_type = undefined;
    const restoreEntries = takeOverDecoding(first) ?? ((entries) => entries);
    const [key, value] = first.children.map((child) => child.element.name);
    return (map) => {
      const entries = restoreEntries(fieldsOf(map)[first.element.name]) as Record<string, unknown>[];
      return Object.fromEntries(entries.map((entry) => [toText(entry[key], "a key"), entry[value]]));
    };
  }
  const fields = children.flatMap((child) => {
    const restore = takeOverDecoding(child);
    return restore ? [{ name: child.element.name, restore }] : [];
  });
  if (fields.length === 0) return undefined;
  return (struct) => {
    for (const { name, restore } of fields) fieldsOf(struct)[name] = restore(fieldsOf(struct)[name]);
    return struct;
  };
}

const fieldsOf = (struct: unknown): Record<string, unknown> => struct as Record<string, unknown>;

function takeOverDecimal(element: SchemaElement): Restore | undefined {
  const stated = element.logical_type?.type === "DECIMAL" ? element.logical_type : undefined;
  if (!stated && element.converted_type !== "DECIMAL") return undefined;
  const { precision = 0, scale = 0 } = stated ?? element;
  if (precision <= DOUBLE_DIGITS) return void Object.assign(element, { converted_type: "DECIMAL", scale });
  element.converted_type = element.logical_type = undefined;
  return (stored) => decimalText(stored as bigint | Uint8Array, scale);
}

/** Bytes are a signed integer with the most significant first. */
function decimalText(stored: bigint | Uint8Array, scale: number): string {
  const integer =
    stored instanceof Uint8Array
      ? BigInt.asIntN(stored.length * 8, BigInt(`0x0${Buffer.from(stored).toString("hex")}`))
      : stored;
  const digits = `${integer < 0 ? -integer : integer}`.padStart(scale + 1, "0");
  return (integer < 0 ? "-" : "") + (scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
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
export function parsersWith(toTimestamp: ToTimestamp): Partial<ParquetParsers> {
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
