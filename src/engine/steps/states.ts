import type { Key } from "../../flow/options.js";

/** Where a stateful node keeps its states. `get` comes before each call, and `prepare` after it. */
export interface States {
  get(key: Key, create: () => unknown): unknown;
  /** Throws if the state cannot be kept, and otherwise returns the function that keeps it. */
  prepare(key: Key, state: unknown): () => void;
}

export class MemoryStates implements States {
  private readonly states = new Map<Key, unknown>();

  get(key: Key, create: () => unknown): unknown {
    return this.states.get(key) ?? create();
  }

  prepare(key: Key, state: unknown): () => void {
    return () => this.states.set(key, state);
  }
}
