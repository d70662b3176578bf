import type { FlowSummary } from "../../durable/journal/flow-status.js";
import { FLOW_STATES, unknownFlow, type FlowState } from "../../durable/sqlite/flow-table.js";
import type { JournalReader, JournalSummary } from "../../durable/sqlite/reader.js";
import { preview } from "../../errors/message.js";
import { withoutSecrets } from "../../support/secrets.js";
import { formatCount, formatTime, printable } from "../../support/text.js";
import { UsageError } from "../exit.js";

export interface StatusFlags {
  readonly failures?: number;
  readonly state?: FlowState;
  readonly after?: string;
  readonly limit?: number;
  readonly id?: string;
  readonly json?: boolean;
}

const PAGE = 20;

/** The same for a program and for people. */
export interface Status {
  readonly report: object;
  readonly lines: readonly string[];
}

/** A page of a service's flows, or one of them in full. */
export function serviceStatus(journal: JournalReader, summary: JournalSummary, flags: StatusFlags): Status {
  const { id, state, after, limit = PAGE } = flags;
  if (id !== undefined) return flowStatus(journal, id);
  if (state !== undefined && !FLOW_STATES.includes(state)) {
    throw new UsageError(`--state must be one of ${FLOW_STATES.join(", ")}`);
  }
  const { name, live, error } = summary;
  const counts = journal.flowCounts();
  const found = journal.flows({ state, after, limit: limit + 1 });
  const flows = found.slice(0, limit).map((flow) => (flow.state === "failed" ? withError(journal, flow) : flow));
  const next = found.length > limit ? flows.at(-1)?.id : undefined;
  const totals = FLOW_STATES.flatMap((each) => (counts[each] ? `${formatCount(counts[each])} ${each}` : []));
  const width = flows.reduce((widest, flow) => Math.max(widest, flow.id.length), 0);
  const lines = [
    `${name}: ${live ? "serving" : "not being served"}${error === undefined ? "" : `. Stopped by ${withoutSecrets(error)}`}`,
    totals.join(", ") || "No flows",
    ...(flows.length > 0 ? [""] : []),
    ...flows.map((flow) =>
      [flow.id.padEnd(width), flow.state.padEnd(9), formatTime(flow.since), reasonOf(flow)].join("  ").trimEnd(),
    ),
    ...(next === undefined ? [] : ["", `For the next page, add: --after '${next.replaceAll("'", "'\\''")}'`]),
  ];
  return { report: { name, live, error, counts, flows, next }, lines: lines.map(printable) };
}

function withError(journal: JournalReader, flow: FlowSummary): FlowSummary {
  return { ...flow, problem: journal.flow(flow.id)?.error?.message };
}

function flowStatus(journal: JournalReader, id: string): Status {
  const flow = journal.flow(id);
  if (!flow) throw unknownFlow(id);
  const { state, since, at, input, result, error } = flow;
  const facts = [
    at.length > 0 && `At ${at.join(", ")}`,
    reasonOf({ ...flow, problem: error?.message ?? flow.problem }),
    `Input: ${withoutSecrets(preview(input))}`,
    state === "done" && `Result: ${withoutSecrets(preview(result))}`,
  ];
  const lines = [`${id}: ${state} since ${formatTime(since)}`, ...facts.flatMap((fact) => fact || [])];
  // As for a run, values are given as previews, in which secrets can be hidden.
  const report = { ...flow, input: preview(input), result: state === "done" ? preview(result) : undefined };
  return { report, lines: lines.map(printable) };
}

/** What a flow waits for, or why it cannot go on. */
function reasonOf({ waits, problem }: FlowSummary): string {
  const texts = waits.map(({ node, signal, until }) => {
    const wait = signal === undefined ? `asleep at ${node}` : `for the signal "${signal}" at ${node}`;
    return until ? `${wait} until ${formatTime(until)}` : wait;
  });
  const more = texts.length > 3 ? `; and ${formatCount(texts.length - 3)} more` : "";
  return problem === undefined ? texts.slice(0, 3).join("; ") + more : withoutSecrets(problem);
}
