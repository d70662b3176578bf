import type { Transferable } from "node:worker_threads";
import { C1 } from "msgpackr";

/**
 * A value on its way to MessagePack is first rewritten as a *wire tree*, which holds only what msgpackr carries
 * unchanged: plain records, dense arrays, well-formed strings, numbers other than -0, booleans, null and undefined.
 * Everything else becomes `[MARK, tag, ...parts]`. A tree with such a node in it is wrapped as `[MARK, tree]`, so plain
 * data is plain MessagePack, and costs the receiver no second pass.
 */
export type Wire = unknown;

/** The one byte that MessagePack leaves unused, so no user's value is mistaken for it. */
export const MARK: unknown = C1;

/** Stored journals hold these numbers: never change one. */
export const Tag = {
  /** The number of an earlier object. Objects count from 0 in the order they begin. */
  reference: 0,
  negativeZero: 1,
  /** Decimal digits. */
  bigint: 2,
  /** UTF-16LE bytes of a string that holds half of a surrogate pair. */
  utf16: 3,
  /** Key, value, key, value… */
  record: 4,
  nullPrototypeRecord: 5,
  /** Length, then key, value… */
  sparseArray: 6,
  date: 7,
  /** Source, flags, lastIndex. */
  regExp: 8,
  map: 9,
  set: 10,
  /** Kind, little-endian bytes, then key, value… of any properties that were added. */
  binary: 11,
  /** The same, to come back in shared memory. */
  sharedBinary: 12,
  /** Class names, then key, value, enumerable… */
  error: 13,
  /** Name, data. */
  registered: 14,
  /** Between threads only: kind, position in `attached`, then key, value… */
  attachedBinary: 15,
  /** Between threads only: position in `attached`. */
  attached: 16,
  /** As the key of an error's field only: the name of a registered symbol. */
  symbol: 17,
} as const;

/** What travels between threads beside the bytes. */
export interface Cargo {
  readonly attached: unknown[];
  /** The transfer list for `postMessage`. */
  readonly transfer: Transferable[];
  readonly refusesPorts?: boolean;
}

/** From this size, one copy that is handed over beats the three that packing and unpacking make. */
export const MIN_TRANSFER_BYTES = 16 * 1024;

/** How deep objects may nest. Far below what overflows the stack, here or in msgpackr. */
export const MAX_DEPTH = 1000;

/** A tree that can be used up in place of this one. Bytes are shared, since reading copies them. */
export function copyWire(wire: Wire): Wire {
  if (typeof wire !== "object" || wire === null || wire === MARK || wire instanceof Uint8Array) return wire;
  if (Array.isArray(wire)) return wire.map(copyWire);
  const record: Record<string, Wire> = { ...wire };
  for (const key in record)
    if (typeof record[key] === "object" && Object.hasOwn(record, key)) record[key] = copyWire(record[key]);
  return record;
}
