import { types } from "node:util";
import type { SchemaElement } from "hyparquet-writer";
import { toJson, toText, Unwritable } from "../text/json-text.js";

/** What a column of a Parquet file holds. */
export type ParquetType = "string" | "double" | "int32" | "int64" | "boolean" | "timestamp" | "bytes" | "json";

/** @internal */
export interface ColumnType {
  readonly element: Omit<SchemaElement, "name">;
  /** What the library is given for a value, or `undefined` if the column cannot hold it exactly. */
  convert(value: unknown, path: string): unknown;
}

/** @internal */
export const COLUMN_TYPES: Readonly<Record<ParquetType, ColumnType>> = {
  string: {
    element: { type: "BYTE_ARRAY", converted_type: "UTF8" },
    convert(value, path) {
      const text = typeof value === "string" ? value : toText(value, path);
      if (!text.isWellFormed()) throw Unwritable.halfCharacter(path);
      return text;
    },
  },
  double: {
    element: { type: "DOUBLE" },
    convert(value) {
      if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
      return typeof value === "number" ? value : undefined;
    },
  },
  int32: {
    element: { type: "INT32" },
    convert: (value) => (isInteger(value, 32) ? Number(value) : undefined),
  },
  int64: {
    element: { type: "INT64" },
    convert: (value) => (isInteger(value, 64) ? BigInt(value) : undefined),
  },
  boolean: {
    element: { type: "BOOLEAN" },
    convert: (value) => (typeof value === "boolean" ? value : undefined),
  },
  timestamp: {
    element: {
      type: "INT64",
      converted_type: "TIMESTAMP_MILLIS",
      logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MILLIS" },
    },
    convert: (value) => (value instanceof Date && !Number.isNaN(value.getTime()) ? BigInt(value.getTime()) : undefined),
  },
  bytes: {
    element: { type: "BYTE_ARRAY" },
    // A copy, since the row waits for the rest of its group.
    convert: (value) => (types.isUint8Array(value) ? new Uint8Array(value) : undefined),
  },
  json: { element: { type: "BYTE_ARRAY", converted_type: "JSON" }, convert: toJson },
};

/** @internal The type that keeps a value as it is. Any type can hold null. */
export function typeOf(value: unknown): ColumnType | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === "string" || value instanceof Error || value instanceof URL) return COLUMN_TYPES.string;
  if (typeof value === "number") return COLUMN_TYPES.double;
  if (typeof value === "bigint") return COLUMN_TYPES.int64;
  if (typeof value === "boolean") return COLUMN_TYPES.boolean;
  if (value instanceof Date) return COLUMN_TYPES.timestamp;
  return types.isUint8Array(value) ? COLUMN_TYPES.bytes : COLUMN_TYPES.json;
}

function isInteger(value: unknown, bits: 32 | 64): value is number | bigint {
  if (typeof value === "bigint") return BigInt.asIntN(bits, value) === value;
  return Number.isSafeInteger(value) && (bits === 64 || ((value as number) | 0) === value);
}
