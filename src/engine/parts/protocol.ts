import type { FlowError } from "../../errors/flow-error.js";
import type { ExportedFunction } from "../../flow/source.js";
import { emptyList } from "../../support/empty-list.js";
import type { SiteCounts } from "../core/tally.js";

/** How a worker gets a function: from a module, or by calling the join's own callback on the parent's value. */
export type FunctionSource = ExportedFunction | "callback";

/** The value of a call that runs a join's child on neighbouring items. The call's index is that of the first. */
export interface SliceRequest {
  /** The id of the join. */
  readonly site: number;
  /** Either the items, or one of the source's parts and how to read it. */
  readonly items?: readonly unknown[];
  readonly part?: { readonly data: unknown; readonly read: FunctionSource };
  /** How to collect the results, if all the items are run. */
  readonly collect?: { readonly by: FunctionSource; readonly layout: unknown };
  /**
   * How many items the worker has claimed. Between threads this memory is shared, and the coordinator takes back the rest
   * of a slice that is stuck by making it negative.
   */
  readonly claimed?: Int32Array;
  /** Only if a callback needs it. */
  readonly parentValue?: unknown;
}

/** A child that failed. */
export interface SliceFailure {
  readonly offset: number;
  readonly input: unknown;
  readonly error: FlowError;
  /** The child's own site at which it failed. There is none for an item that could not be read. */
  readonly site: number | undefined;
}

/** What came of a slice. A worker stops early if the items are slow or their results large, and after a fatal failure. */
export interface SliceOutcome {
  /** How many items were run, and how many there were. */
  count: number;
  total: number;
  /** In order, with the offset of each one's item. Empty if they are `merged`. */
  results: unknown[];
  offsets: number[];
  /** The results' items, where they are from a part and the collector could refuse one. */
  inputs?: unknown[];
  merged?: { readonly part: unknown; readonly count: number };
  failures: SliceFailure[];
  /** Each failure where it began, for observers. */
  reports: { readonly error: FlowError; readonly input: unknown; readonly handled: boolean }[];
  counts: SiteCounts[];
  /** The time that an item takes: the mean, or that of the last if the slice was given up for it. */
  msEach: number;
  bytes: number;
}

export function emptyOutcome(): SliceOutcome {
  return {
    count: 0,
    total: 0,
    results: emptyList(),
    offsets: [],
    failures: [],
    reports: [],
    counts: [],
    msEach: 0,
    bytes: 0,
  };
}

/** What a slice of items should take, and at most a part that is read on the worker: its time, and the bytes of its items or results. */
export const TARGET = { items: { ms: 8, bytes: 2 * 1024 * 1024 }, part: { ms: 120, bytes: 8 * 1024 * 1024 } };

/** A worker gives the rest of a slice back after this long, or this many bytes of results. */
export function limitsOf({ part }: SliceRequest): { readonly ms: number; readonly bytes: number } {
  return part ? { ms: 250, bytes: 16 * 1024 * 1024 } : { ms: 60, bytes: 4 * 1024 * 1024 };
}
