import type { SourceProgress } from "../../flow/source.js";
import type { Awaitable } from "../../support/thenable.js";

/** No item is there yet. The feed calls its `wake` when that has changed. */
export const WAITING = Symbol("waiting");
export const ENDED = Symbol("ended");

/** V8 compares a value of any type with an imported symbol by a call, which the test of the type spares. */
export function isItem(taken: unknown): boolean {
  return typeof taken !== "symbol" || (taken !== WAITING && taken !== ENDED);
}

/** The items of a fan-out, whatever kind of thing they come from. Nothing is pulled until it is taken. */
export interface Feed {
  /** An item, `WAITING` or `ENDED`. Throws what the source throws. */
  take(): unknown;
  /** Called once, whether or not the end was reached. */
  close(): Awaitable<unknown>;
  progress(): SourceProgress | undefined;
  /** Whether it is known to have an end, and whether it still waits for a promise of its items. */
  readonly isFinite?: boolean;
  readonly isOpening?: boolean;
  /** Of a live source: what to call once the outcome of the item that was just taken has been collected. */
  receipt?(): (() => void) | undefined;
}
