import { doneAt } from "../src/engine/watch/counts.js";
import { Gauge, type Outlook } from "../src/engine/watch/gauge.js";
import { bottleneckText } from "../src/engine/watch/reasons.js";
import type { NodeStats } from "../src/engine/watch/stats.js";
import type { Update } from "../src/inspector/protocol.js";
import { formatCompact, formatCount, formatDuration } from "../src/support/text.js";

/** One node's numbers, as every part of the page shows them. */
export interface Figures extends NodeStats {
  /** Flows a second: of late while the run goes on, and afterwards over the whole run. */
  readonly rate: number;
  /** Recent rates, oldest first. */
  readonly trend: readonly number[];
  readonly isBottleneck: boolean;
  /** Whether the served flow that is being looked at stands here. */
  readonly holdsFlow?: boolean;
}

export const TREND_LENGTH = 120;
const TREND_STEP_MS = 500;

/** Adds to each update what follows from those before it. */
export class Meter {
  private readonly gauge = new Gauge();
  private readonly trends = new Map<number, number[]>();
  private trendMs: number | undefined;

  get outlook(): Outlook | undefined {
    return this.gauge.outlook;
  }

  read({ state, stats }: Update): Figures[] {
    if (!stats) return [];
    const { nodes, elapsedMs, earlierMs, bottleneck } = stats;
    const isRunning = state === "running";
    const slowest = bottleneckText(stats) && bottleneck?.id;
    this.gauge.update(stats);
    this.trendMs ??= elapsedMs;
    const isDue = isRunning && elapsedMs - this.trendMs >= TREND_STEP_MS;
    if (isDue) this.trendMs = elapsedMs;
    return nodes.map((node) => {
      const rate = (isRunning ? this.gauge.rateOf(node) : (doneAt(node) * 1000) / (earlierMs + elapsedMs)) || 0;
      const trend = this.trends.get(node.id) ?? this.trends.set(node.id, []).get(node.id)!;
      if (isDue && trend.push(rate) > TREND_LENGTH) trend.shift();
      return { ...node, rate, trend, isBottleneck: node.id === slowest };
    });
  }
}

/** The rate of a node that one flow has passed says nothing. */
export function rateText(node: Figures): string {
  return node.rate > 0 && doneAt(node) > 1 ? `${formatCompact(node.rate)}/s` : "";
}

export function latencyText({ meanMs }: Figures): string {
  return meanMs === undefined ? "" : formatDuration(meanMs);
}

export function spendingText({ spent, total }: NonNullable<Figures["budget"]>): string {
  const amount = (value: number): string => (value < 1000 ? String(Number(value.toFixed(4))) : formatCount(value));
  return `${amount(spent)} of ${amount(total)} spent`;
}

/** What a node has that most do not: cache hits, a budget, an open breaker, and flows that sleep or await a signal. */
export function remarksOn({ cached, budget, breaker, waitingFor: { sleep, signal }, items }: Figures): string {
  return [
    cached && `${formatCount(cached)} cached`,
    budget && spendingText(budget),
    breaker === "open" && "breaker open",
    sleep && `${formatCount(sleep)} sleeping`,
    signal && `${formatCount(signal)} awaiting a signal`,
    items?.leftOut && `${formatCount(items.leftOut.tooDeep + items.leftOut.tooMany)} left out`,
  ]
    .filter(Boolean)
    .join(", ");
}
