import type { FlowSummary, FlowWait } from "../durable/journal/flow-status.js";
import type { FlowState } from "../durable/sqlite/flow-table.js";
import type { JournalReader } from "../durable/sqlite/reader.js";
import { describeValue, safeText } from "../engine/watch/failure-text.js";
import { formatTime } from "../support/text.js";
import type { FlowDetail, FlowList, ServedFlow } from "./protocol.js";

const PAGE = 50;
const MAX_TEXT = 4000;
/** Counting reads an index of all the flows, so it is done for at most this part of the time. */
const COUNTING_SHARE = 0.01;

/** Answers the page's questions about a service's flows, from its journal. */
export class ServedFlows {
  private counts: FlowList["counts"] = {};
  private countDueMs = 0;

  constructor(private readonly journal: JournalReader) {}

  list(state: FlowState | undefined, after: string | undefined): FlowList {
    const startMs = performance.now();
    if (startMs >= this.countDueMs) {
      this.counts = this.journal.flowCounts();
      this.countDueMs = startMs + (performance.now() - startMs) / COUNTING_SHARE;
    }
    const flows = this.journal.flows({ state, after, limit: PAGE + 1 });
    return { counts: this.counts, flows: flows.slice(0, PAGE).map(describe), hasMore: flows.length > PAGE };
  }

  find(id: string): FlowDetail | null {
    const flow = this.journal.flow(id);
    if (!flow) return null;
    return {
      ...describe(flow),
      at: flow.at,
      input: describeValue(flow.input, MAX_TEXT),
      result: flow.state === "done" ? describeValue(flow.result, MAX_TEXT) : "",
      error: flow.error ? safeText(flow.error.message, MAX_TEXT) : "",
    };
  }
}

function describe({ id, state, since, waits, problem }: FlowSummary): ServedFlow {
  return { id, state, since: formatTime(since), note: problem ?? waits.map(waitText).join("; ") };
}

function waitText({ node, signal, until }: FlowWait): string {
  const what = signal === undefined ? `at ${node}` : `for ${signal}`;
  return until ? `${what}, until ${formatTime(until)}` : what;
}
