import { AWAITED, waitsAt } from "../src/engine/watch/reasons.js";
import type { WaitReason } from "../src/engine/watch/stats.js";
import { formatCompact, formatCount, formatDuration, printable } from "../src/support/text.js";
import { byId, setText, showFacts } from "./dom.js";
import { latencyText, rateText, spendingText, TREND_LENGTH, type Figures } from "./figures.js";

/** Says more of the selected node than its row has room for. */
export function showDetail(node: Figures | undefined): void {
  byId("detail").hidden = !node;
  if (!node) return;
  setText(byId("detail-name"), printable(node.node));
  showFacts(byId("facts"), factsOf(node));
  showTrend(node.trend);
}

function factsOf(node: Figures): Record<string, string> {
  const { kind, items, done, filtered, failed, retries, cached, budget, breaker, waitedMs } = node;
  const waited = (Object.entries(waitedMs) as [WaitReason, number][]).sort((a, b) => b[1] - a[1]);
  return {
    Flows: `${formatCount(done)} done${listed({ filtered, failed, retries, cached })}`,
    Items: items
      ? `${formatCount(items.read)} read${listed({ collected: items.collected, filtered: items.filtered, failed: items.failed })}`
      : "",
    "Left out": listed({
      "by maxDepth": items?.leftOut?.tooDeep ?? 0,
      "by maxItems": items?.leftOut?.tooMany ?? 0,
    }).slice(2),
    Budget: budget ? spendingText(budget) : "",
    Breaker: breaker ?? "",
    Speed: [rateText(node), kind === "step" && latencyText(node) && `${latencyText(node)} a call`]
      .filter(Boolean)
      .join(", "),
    Waiting: waitsAt(node),
    "Waited in all": waited.map(([reason, ms]) => `${formatDuration(ms)} for ${AWAITED[reason]}`).join(", "),
  };
}

/** The counts that are not zero, each after a comma. */
function listed(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([name, count]) => (count > 0 ? `, ${formatCount(count)} ${name}` : ""))
    .join("");
}

function showTrend(rates: readonly number[]): void {
  const peak = Math.max(...rates, 0);
  byId("trend").hidden = rates.length < 2 || peak === 0;
  if (peak === 0) return;
  const span = Math.max(rates.length, TREND_LENGTH / 4) - 1;
  const points = rates.map((rate, n) => `${(100 * n) / span},${100 - (95 * rate) / peak}`);
  byId("trend-line").setAttribute("d", `M0,100L${points.join("L")}V100Z`);
  setText(byId("trend-caption"), `Recent rate, peak ${formatCompact(peak)}/s`);
}
