import type { Snapshot } from "../../codec/codec.js";
import type { SiteNotes } from "../../engine/core/recorder.js";
import type { EntryRow } from "../sqlite/entry-log.js";

/** A flow that starts from the beginning, on the input that its parent gives it. Any other entry has this position too. */
export const UNSAVED = -1;
/** Positions of flows that have ended, and wait for their parent to take note. */
export const NO_RESULT = -2;
export const FAILED = -3;

/** Only numbers, text, bytes and snapshots, so that they can be stored as they stand and no input is copied again. */
export interface FlowNotes {
  /** The flow's input, for `recover`; and for `onError`. */
  input?: Snapshot;
  item?: Snapshot;
  at?: (readonly [name: keyof SiteNotes, site: number, note: SiteNotes[keyof SiteNotes]])[];
  /** An error that is on its way to a `recover` or an `onError`. */
  failing?: { readonly site: number; readonly error: Snapshot };
  depth?: number;
  /** Nodes that it has finished, and that an edit has since removed. */
  gone?: readonly string[];
  /** Of a failed flow: its packed state from just before, from which it can be retried. */
  beforeFailure?: Uint8Array;
  /** Of a flow that has gone past a join with failures: its packed state from when it was still there. */
  beforeLeaving?: Uint8Array;
  /** Of a flow that is being retried: how many results had been collected when it failed. */
  place?: number;
}

/** Format 1 had one note of a site, in a field of its own. */
type StoredNotes = FlowNotes & { readonly retry?: SiteNotes["retry"] & { readonly site: number } };

export function flowNotesOf({ notes }: EntryRow): FlowNotes {
  const { retry, ...rest } = (notes?.[1] ?? {}) as StoredNotes;
  return retry ? { ...rest, at: [["retry", retry.site, { attempts: retry.attempts, dueAt: retry.dueAt }]] } : rest;
}

export function snapshotOfFlowNotes(notes: FlowNotes): Snapshot {
  const { input, item, failing, beforeFailure, beforeLeaving } = notes;
  const packed = (beforeFailure?.length ?? 0) + (beforeLeaving?.length ?? 0);
  return [(input?.[0] ?? 0) + (item?.[0] ?? 0) + (failing?.error[0] ?? 0) + packed, { ...notes }];
}
