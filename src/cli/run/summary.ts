import { bottleneckText } from "../../engine/watch/reasons.js";
import type { NodeStats, RunStats } from "../../engine/watch/stats.js";
import { formatCount, formatDuration, plural, printable } from "../../support/text.js";

/** In a shorter run, the bottleneck is mostly the engine and the code warming up. */
const SHORT_RUN_MS = 1000;
const MAX_JOINS = 4;
const VERBS = { running: "Stopped after", done: "Done in", failed: "Failed after", cancelled: "Stopped after" };

/** Whether a run was quick, and no item was left out or answered from the cache. */
export function isTrivial({ elapsedMs, nodes }: RunStats): boolean {
  return elapsedMs < SHORT_RUN_MS && nodes.every((node) => leftOut(node) === 0 && node.cached === 0);
}

/** How long a run took, what became of its items, and why it took that long. */
export function summaryOf(stats: RunStats): string[] {
  const [retries, hits] = (["retries", "cached"] as const).map((name) =>
    stats.nodes.reduce((sum, node) => sum + node[name], 0),
  );
  const extras = [
    retries > 0 && (retries === 1 ? "1 retry" : `${formatCount(retries)} retries`),
    hits > 0 && plural(hits, "cache hit"),
  ].filter(Boolean);
  const joins = stats.nodes.filter(({ items }) => items?.read);
  const shown = new Set(joins.toSorted((a, b) => Math.sign(leftOut(b)) - Math.sign(leftOut(a))).slice(0, MAX_JOINS));
  const why = stats.elapsedMs < SHORT_RUN_MS ? undefined : bottleneckText(stats);
  const advice = stats.elapsedMs < SHORT_RUN_MS ? undefined : stats.advice;
  return [
    `${VERBS[stats.state]} ${formatDuration(stats.elapsedMs)}${extras.length > 0 ? `, with ${extras.join(" and ")}` : ""}`,
    ...joins.filter((join) => shown.has(join)).map((join) => `  ${accountOf(join, stats.state === "done")}`),
    ...(joins.length > MAX_JOINS ? [`  and ${plural(joins.length - MAX_JOINS, "more join")}`] : []),
    ...(why ? [`  Why it waits: ${why}`] : []),
    ...(advice ? [`  ${why ? "  " : ""}${advice}`] : []),
  ];
}

function leftOut({ items }: NodeStats): number {
  return items ? items.filtered + items.failed + (items.leftOut?.tooDeep ?? 0) + (items.leftOut?.tooMany ?? 0) : 0;
}

/** A run that did not finish has put no file in place, so its items are only "done". */
export function accountOf({ node, items }: NodeStats, isFinished: boolean): string {
  const { read, collected, filtered, failed, leftOut } = items!;
  const unfinished = read - collected - filtered - failed;
  const terms = [
    `${formatCount(collected)} ${isFinished ? "written" : "done"}`,
    `${formatCount(filtered)} filtered`,
    `${formatCount(failed)} failed`,
    ...(unfinished > 0 ? [`${formatCount(unfinished)} unfinished`] : []),
  ];
  const limits = Object.entries({ maxDepth: leftOut?.tooDeep, maxItems: leftOut?.tooMany });
  const unread = limits.map(([option, count]) => (count ? `; ${option} left out ${formatCount(count)}` : ""));
  return `${printable(node)}: ${formatCount(read)} read = ${terms.join(" + ")}${unread.join("")}`;
}
