/** What the row of a served flow says, to its service and to those who only read the journal. */
import { decode, revive, unpackPlain, type Snapshot } from "../../codec/codec.js";
import type { FlowError } from "../../errors/flow-error.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import type { FlowListing, FlowRow, FlowState, Wait } from "../sqlite/flow-table.js";
import { unpack, type Packed } from "./packed.js";

/** @internal A row's `value`: the flow's result or error, and its packed entries. */
export type RowValue = [outcome: Snapshot | null, packed: Uint8Array | null];

/** One thing that a served flow waits for. */
export interface FlowWait {
  /** The address of its `sleep` or `waitFor`. */
  readonly node: string;
  readonly signal: string | undefined;
  /** When the sleep ends, or the wait times out. */
  readonly until: Date | undefined;
}

/** A served flow, as `list` gives it. */
export interface FlowSummary {
  readonly id: string;
  readonly state: FlowState;
  /** When it came into that state. */
  readonly since: Date;
  readonly waits: readonly FlowWait[];
  /** Why a `stranded` flow has no place in the flow as it is now. */
  readonly problem: string | undefined;
}

/** A served flow, as `get` gives it. */
export interface FlowStatus<Out = unknown> extends FlowSummary {
  readonly input: unknown;
  readonly result: Out | undefined;
  readonly error: FlowError | undefined;
}

/** @internal The result or the error of a flow that has ended. */
export function outcomeIn({ value }: FlowRow): unknown {
  const [outcome] = value ? (unpackPlain(value) as RowValue) : [];
  return outcome && revive(outcome);
}

/** @internal */
export function packedIn({ value }: FlowRow): Packed | undefined {
  const [, packed] = value ? (unpackPlain(value) as RowValue) : [];
  return packed ? unpack(packed) : undefined;
}

/** @internal */
export function summaryOf({ id, state, since, waits: json }: FlowListing): FlowSummary {
  const stored = JSON.parse(json ?? "[]") as Wait[];
  const waits = stored.flatMap(({ node, signal, until }) =>
    node === undefined ? [] : { node, signal, until: until === undefined ? undefined : new Date(until) },
  );
  return { id, state, since: new Date(since), waits, problem: stored[0]?.problem };
}

/** @internal */
export function statusOf(row: FlowRow): FlowStatus {
  const result = row.state === "done" ? outcomeIn(row) : undefined;
  const error = row.state === "failed" ? (outcomeIn(row) as FlowError) : undefined;
  return { ...summaryOf(row), input: decode(row.input), result, error };
}

/** @internal The entries of each running flow, by its serial. Its own comes first. */
export function entriesByFlow(rows: readonly EntryRow[]): Map<number, EntryRow[]> {
  const groupOf = new Map<number, EntryRow[]>();
  const groups = new Map<number, EntryRow[]>();
  for (const row of rows) {
    const group = groupOf.get(row.parent) ?? [];
    if (group.push(row) === 1) groups.set(row.id, group);
    groupOf.set(row.id, group);
  }
  return groups;
}
