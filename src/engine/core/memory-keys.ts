import type { Key } from "../../flow/options.js";
import type { KeySet } from "./recorder.js";

/** V8 caps a `Set` at about twice this. */
const KEYS_PER_SET = 8_000_000;

export class MemoryKeys implements KeySet {
  private readonly sets = [new Set<Key>()];

  has(key: Key): boolean {
    return this.sets.some((keys) => keys.has(key));
  }

  add(key: Key): boolean {
    if (this.has(key)) return false;
    if (this.sets[0].add(key).size === KEYS_PER_SET) this.sets.unshift(new Set());
    return true;
  }
}
