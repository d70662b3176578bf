import { formatCount, formatDuration, printable } from "../../support/text.js";
import type { NodeStats, RunStats, WaitReason } from "./stats.js";

/** Completes "flows wait for". */
export const AWAITED: Record<WaitReason, string> = {
  limit: "a limit",
  worker: "a worker",
  commit: "a commit",
  "earlier item": "an earlier item",
  collector: "the collector",
  backoff: "a retry",
  batch: "a batch to fill",
  source: "the source",
  service: "a turn at a service",
  seat: "a concurrency slot",
  backlog: "the backlog to shrink",
  breaker: "a breaker to close",
  "equal call": "an equal call",
  sleep: "a sleep to end",
  signal: "a signal",
};

/** Below this, the time goes to no step: to reading, writing or the engine itself. */
export const LEAST_CPU_SHARE = 0.1;

/** Where the run has spent most of its time, as a phrase that starts with the node. */
export function bottleneckText(stats: RunStats): string | undefined {
  const { bottleneck } = stats;
  if (!bottleneck || (bottleneck.reason === "cpu" && bottleneck.share < LEAST_CPU_SHARE)) return undefined;
  const { node, reason, share } = bottleneck;
  const meanMs = costOfCall(stats);
  const call = meanMs === undefined ? "" : `, ${formatDuration(meanMs)} a call`;
  const what =
    reason === "cpu"
      ? `keeps the thread busy${call}`
      : reason === "latency"
        ? `is where flows spend their time${call}`
        : `waits for ${AWAITED[reason]}`;
  return `${printable(node)} ${what} (${Math.round(share * 100)}%)`;
}

/** An async function's mean time includes other flows' turns, so its use of the thread is worked out from its share. */
export function costOfCall({ bottleneck, nodes, elapsedMs }: RunStats): number | undefined {
  const node = nodes.find(({ id }) => id === bottleneck?.id);
  if (bottleneck?.reason !== "cpu" || node?.meanMs === undefined || node.done === 0) return node?.meanMs;
  return Math.min(node.meanMs, (bottleneck.share * elapsedMs) / node.done);
}

/** What the flows at a node wait for now, such as `56 for a limit`. */
export function waitsAt({ waitingFor }: NodeStats): string {
  return (Object.entries(waitingFor) as [WaitReason, number][])
    .sort((a, b) => b[1] - a[1])
    .map(([reason, count]) => `${formatCount(count)} for ${AWAITED[reason]}`)
    .join(", ");
}
