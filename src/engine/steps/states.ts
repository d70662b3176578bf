import { preview } from "../../errors/message.js";
import type { Key } from "../../flow/options.js";
import { notAwaitable } from "../../support/thenable.js";

/** Where a stateful node keeps its states. `get` comes before each call, and `prepare` after it. */
export interface States {
  get(key: Key, create: () => unknown): unknown;
  /** Throws if the state cannot be kept, and otherwise returns the function that keeps it. */
  prepare(key: Key, state: unknown): () => void;
}

/** A node changes its state in place, so a number or a string would silently stay as it began. */
export function checkedState(state: unknown): unknown {
  if (typeof state === "object" || typeof state === "function" || state === undefined) {
    return notAwaitable(state, "the function that makes the state");
  }
  throw new TypeError(
    `the state is ${preview(state)}, which cannot be changed in place. Wrap it: () => ({ value: … })`,
  );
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
