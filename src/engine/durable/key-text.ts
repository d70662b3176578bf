import type { Key } from "../../flow/options.js";

/** Equal exactly where a `Map` finds the keys equal: `1`, `1n` and `"1"` all differ. */
export function keyText(key: Key): string {
  if (typeof key === "string") return JSON.stringify(key);
  return typeof key === "bigint" ? `${key}n` : String(key);
}
