import { copy } from "../codec/copy.js";

const BULK = 1000;

/**
 * The run's input as `context.params()` gives it: a copy, since the flow may change the original. Bulk data at the top
 * level is shared instead. It is there to be worked on, not looked up, and a copy would double a large job's memory.
 */
export function paramsOf(input: unknown): unknown {
  if (typeof input !== "object" || input === null || isBulk(input)) return input;
  if (Object.getPrototypeOf(input) !== Object.prototype || !Object.values(input).some(isBulk)) return copy(input);
  return Object.fromEntries(Object.entries(input).map(([key, value]) => [key, isBulk(value) ? value : copy(value)]));
}

function isBulk(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > BULK;
  if (value instanceof Map || value instanceof Set) return value.size > BULK;
  return ArrayBuffer.isView(value) && value.byteLength > BULK;
}
