import { itemCountsOf } from "../../engine/watch/counts.js";
import type { NodeStats, RunStats } from "../../engine/watch/stats.js";
import type { FlowGraph } from "../../flow/structure.js";
import { countsOf } from "./counts.js";
import type { Progress } from "./journal.js";

/**
 * The stats of an unfinished run, as of its last commit. Stats are stored a few times a second, and counts and progress
 * with every commit. Those are exact, but lack unhandled failures, so a run that has failed keeps its own counts.
 */
export function statsAtLastCommit(
  stats: RunStats,
  { counts: countRows, reached }: Progress,
  labels: readonly number[],
  graph: FlowGraph,
  isLive: boolean,
): RunStats {
  const rows = new Map(countRows.map((row) => [row[0], row]));
  const countsAt = (id: number): ReturnType<typeof countsOf> => countsOf(rows.get(labels[id]) ?? []);
  const failedItems = itemsKnownToFail(graph, (id) => countsAt(id).failed);
  const nodes = stats.nodes.map((node): NodeStats => {
    const counts = countsAt(node.id);
    const { done, failed, filtered, retries, cached } = counts;
    const itemsFailed = Math.max(counts.itemsFailed, failedItems.get(node.id) ?? 0);
    const isReached = labels[node.id] === reached?.label && done === 0;
    return {
      ...node,
      ...(stats.state === "running" && { done, failed, filtered, retries, cached }),
      ...(!isLive && { running: 0, waiting: 0, waitingFor: {} }),
      items: node.items && itemCountsOf({ ...counts, itemsFailed }),
      progress: isReached ? reached.progress : isLive ? node.progress : undefined,
    };
  });
  return { ...stats, nodes };
}

/**
 * A join counts a failed item once its turn has come, and a step at once. So that the two agree, this sums the failures
 * of each outermost join's own steps that no `recover` follows.
 */
function itemsKnownToFail(graph: FlowGraph, failedAt: (id: number) => number): Map<number, number> {
  const sums = new Map<number, number>();
  for (const { id, type, properties } of graph.vertices()) {
    const { caller } = properties;
    if (caller === undefined || graph.vertex(caller).get("caller") !== undefined) continue;
    sums.set(caller, (type === "recover" ? 0 : (sums.get(caller) ?? 0)) + failedAt(id as number));
  }
  return sums;
}
