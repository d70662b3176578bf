import type { Awaitable } from "../support/thenable.js";
import type { Inferred } from "./inferred.js";
import type { ExportedFunction } from "./source.js";

/** What a collector is told when a join opens it. */
export interface CollectorContext<Checkpoint = unknown> {
  /** Names this join of this run, and is the same on resume. Safe in a file name. */
  readonly id: string;
  /** Whether the run has a journal. If so, `abort` must keep what a checkpoint refers to. */
  readonly durable: boolean;
  /** On resume, the last stored checkpoint. Discard whatever came after it: those items are added again. */
  readonly checkpoint: Checkpoint | undefined;
  /** On resume, whether `finish` may already have run. If so the checkpoint covers every item, and `finish` is next. */
  readonly finishing: boolean;
  /**
   * Only under a journal. Await it before making a working file that `abort` keeps: the journal deletes that file once
   * no resume can need it, which is when the join's flow has moved on or the run is discarded. Its name must end in
   * `.partial`.
   */
  readonly registerWorkingFile?: (path: string) => Promise<void>;
  /**
   * Whether an earlier `finish` completed, and more items are to follow those that it gave. `checkpoint` is the one
   * taken just before that `finish`. Only a collector that is `reopenable` is told so.
   */
  readonly reopened?: boolean;
  /** Only under a journal. Says that `finish` leaves this file. A finished journal is refused once the file is gone. */
  readonly writes?: (path: string) => void;
  /**
   * Only under a journal. Tells of bytes that went to a stream, such as `"-"` for standard output, which a resumed run
   * finds empty. If this join has ended by then, that run writes them there again before anything else.
   */
  readonly streamed?: (path: string, bytes: Uint8Array) => void;
}

/** An open collector. No method is called while a promise from another is pending. */
export interface Collection<Item, Result, Checkpoint = unknown> {
  /**
   * Takes one result. Return a promise only to slow the join down. To refuse this result alone, throw a `BadItem` or
   * reject with one, having kept nothing of it: its `error` goes to the join's `onError`, or else fails the join.
   */
  add(item: Item): Awaitable<void>;
  /** Plain data that `parts.collect` needs from the items so far, such as a table's columns. */
  layout?(): unknown;
  /** Takes what `parts.collect` gave, in the place of those results. */
  merge?(part: unknown): Awaitable<void>;
  /** Turns true when no more items are wanted, as with a closed pipe. The join then starts no more children. */
  readonly closed?: boolean;
  /**
   * Does all of `finish` that is likely to fail, and shows nothing yet. Where several collections end together, each is
   * prepared before any is finished. Only `finish` or `abort` follows, and `finish` may come without it.
   */
  prepare?(): Awaitable<void>;
  finish(): Awaitable<Result>;
  /** Called instead of `finish`, or after a `finish` that threw, when the join fails or is cancelled. */
  abort?(): Awaitable<void>;
  /**
   * Makes all items so far durable, and returns plain data from which `open` can carry on. A journal keeps the items
   * since the last checkpoint, so without this method it keeps them all.
   */
  checkpoint?(): Awaitable<Checkpoint>;
}

/** How results are collected where they are made, so that only a summary of them travels. */
export interface CollectorParts<Item> {
  /**
   * Makes plain data for `merge` from neighbouring results, and leaves them unchanged. It may run on another machine.
   * If it gives `undefined` or throws, the results travel instead and go to `add`. `layout` is `undefined` until the
   * collection is open.
   */
  collect(results: readonly Item[], layout: unknown): Awaitable<unknown>;
  /** Where `collect` is exported, if it uses none of the caller's code. It can then move without its join's `offload`. */
  readonly exported?: ExportedFunction;
}

/** Turns the results of a join into one value. It holds no state itself: each join opens a {@link Collection}. */
export interface Collector<Item, Result, Checkpoint = unknown> {
  open(context: CollectorContext<Checkpoint>): Awaitable<Collection<Item, Result, Checkpoint>>;
  readonly parts?: CollectorParts<Item>;
  /** Whether it can be opened again after `finish`, to take the results of items that failed the first time. */
  readonly reopenable?: boolean;
}

/** A {@link Collector} whose item type comes from the join that it is written in. */
export interface InferredCollector<Item, Result> extends Collector<Item, Result>, Inferred {}

/** @internal */
export function inferred<Item, Result>(collector: Collector<Item, Result>): InferredCollector<Item, Result> {
  return collector as InferredCollector<Item, Result>;
}
