import type { Key } from "../../flow/options.js";
import type { KeySet } from "./recorder.js";

/** V8 caps a `Set` at about twice this. */
const KEYS_PER_SET = 8_000_000;

export class MemoryKeys implements KeySet {
  private keys = new Set<Key>();
  private full: Set<Key>[] = [];

  has(key: Key): boolean {
    return this.keys.has(key) || this.full.some((keys) => keys.has(key));
  }

  add(key: Key): boolean {
    const { size } = this.keys;
    if (this.full.some((keys) => keys.has(key)) || this.keys.add(key).size === size) return false;
    if (this.keys.size === KEYS_PER_SET) [this.full, this.keys] = [[...this.full, this.keys], new Set()];
    return true;
  }
}
