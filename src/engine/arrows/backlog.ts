import type { Key } from "../../flow/options.js";

/** The inputs of dispatched flows that have not started. A `Queue` in memory; a journal keeps them on disk. */
export interface Backlog {
  readonly size: number;
  push(input: unknown): void;
  shift(): unknown;
}

/** The `distinctBy` keys that a gather has seen. */
export interface SeenKeys {
  /** Returns whether the key is new. */
  add(key: Key): boolean;
}

/** V8 caps a `Set` at about twice this. */
const KEYS_PER_SET = 8_000_000;

export class MemoryKeys implements SeenKeys {
  private readonly full: Set<Key>[] = [];
  private newest = new Set<Key>();

  add(key: Key): boolean {
    const { newest } = this;
    const before = newest.size;
    if (this.full.some((keys) => keys.has(key)) || newest.add(key).size === before) return false;
    if (newest.size === KEYS_PER_SET) {
      this.full.push(newest);
      this.newest = new Set();
    }
    return true;
  }
}
