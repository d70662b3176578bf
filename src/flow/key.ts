import { preview } from "../errors/message.js";
import type { Key } from "./options.js";

/** Refuses objects: two that look alike would silently count as different keys. */
export function checkedKey(key: unknown, option: string): Key {
  const type = typeof key;
  if (key === null || (type !== "object" && type !== "function" && type !== "symbol")) return key as Key;
  throw new TypeError(`${option} must return a string, a number or another primitive, but returned ${preview(key)}`);
}

/** Equal exactly where a `Map` finds the keys equal: `1`, `1n` and `"1"` all differ. */
export function keyText(key: Key): string {
  if (typeof key === "string") return JSON.stringify(key);
  return typeof key === "bigint" ? `${key}n` : String(key);
}
