import { decode } from "../../codec/codec.js";
import { outcomeIn } from "../../durable/journal/service-journal.js";
import type { FlowListing, FlowRow, Wait } from "../../durable/sqlite/flow-table.js";
import type { FlowError } from "../../errors/flow-error.js";
import type { FlowStatus, FlowSummary } from "./types.js";

export function summaryOf({ id, state, since, waits: json }: FlowListing): FlowSummary {
  const stored = JSON.parse(json ?? "[]") as Wait[];
  const waits = stored.flatMap(({ node, signal, until }) =>
    node === undefined ? [] : { node, signal, until: until === undefined ? undefined : new Date(until) },
  );
  return { id, state, since: new Date(since), waits, problem: stored[0]?.problem };
}

export function statusOf(row: FlowRow): FlowStatus {
  const result = row.state === "done" ? outcomeIn(row) : undefined;
  const error = row.state === "failed" ? (outcomeIn(row) as FlowError) : undefined;
  return { ...summaryOf(row), input: decode(row.input), result, error };
}
