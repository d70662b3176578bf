import { performance } from "node:perf_hooks";
import { clearTimeout, setTimeout } from "node:timers";
import { sitesInReadingOrder } from "../../flow/reading-order.js";
import type { Site } from "../../flow/program.js";
import { orUndefined } from "../../support/or-undefined.js";
import { countPassed } from "../core/tally.js";
import type { Execution } from "../execution.js";
import { adviceFor } from "./advice.js";
import { findBottleneck, Load } from "./bottleneck.js";
import { Presence, takeCensus } from "./census.js";
import { itemCountsOf } from "./counts.js";
import { obstacleOf } from "./obstacle.js";
import type { NodeStats, RunStats, WaitReason } from "./stats.js";
import type { Timing } from "./timing.js";

const SAMPLE_MS = 20;
/** Samples are spaced so that they take at most this part of the time, however many flows there are. */
const SAMPLING_SHARE = 0.002;
const FAN_OUTS = new Set(["mapJoin", "collect", "graphJoin", "gather"]);

type EarlierCounts = Pick<NodeStats, "done" | "failed" | "filtered">;

/** Gives a run's stats. Counts are exact; times come from a sample of calls, and from a census taken now and then. */
export class Monitor {
  state: RunStats["state"] = "running";
  private readonly startMs = performance.now();
  private endMs: number | undefined = undefined;
  private readonly loopAtStart = performance.eventLoopUtilization();
  private utilization: number | undefined = undefined;
  private sampledMs = this.startMs;
  private lastCostMs = 0;
  private timer: NodeJS.Timeout;
  private readonly loads = new Map<Site, Load>();
  /** What earlier processes of a resumed run had counted. */
  private earlier: readonly EarlierCounts[] = [];
  private earlierMs = 0;

  constructor(private readonly run: Execution) {
    this.timer = setTimeout(() => this.sample(), SAMPLE_MS).unref();
  }

  /** `counts` are by site. */
  continueFrom(counts: readonly EarlierCounts[], stats: RunStats | undefined): void {
    this.earlier = counts.map((each) => ({ ...each }));
    this.earlierMs = stats ? stats.earlierMs + stats.elapsedMs : 0;
  }

  stop(state: RunStats["state"]): void {
    clearTimeout(this.timer);
    this.state = state;
    this.endMs = performance.now();
    this.utilization = performance.eventLoopUtilization(this.loopAtStart).utilization;
  }

  loadOf(site: Site): Load {
    let load = this.loads.get(site);
    if (!load) this.loads.set(site, (load = new Load()));
    return load;
  }

  private sample(): void {
    const now = performance.now();
    const ms = now - this.sampledMs;
    this.sampledMs = now;
    for (const [site, { running, waitingFor, idleSeats, limited, fullAt, source }] of takeCensus(this.run)) {
      const load = this.loadOf(site);
      if (site.kind === "step") load.runningMs += running * ms;
      accumulate(load.waitedMs, waitingFor, ms);
      accumulate(load.idleSeatMs, idleSeats, ms);
      const obstacle = limited && obstacleOf(limited);
      if (obstacle) load.obstacles.limit.add(obstacle, ms);
      if (fullAt) Object.assign(load, { width: fullAt, fullMs: load.fullMs + ms });
      // This is the user's code, and is called only for the sake of advice.
      if (source) load.splits ??= orUndefined(() => source.parts()) !== undefined;
    }
    const costMs = performance.now() - now;
    // One slow sample, such as the first or one that a garbage collection falls into, must not put off the next.
    const usualMs = Math.min(costMs, this.lastCostMs);
    this.lastCostMs = costMs;
    this.timer = setTimeout(() => this.sample(), Math.max(SAMPLE_MS, usualMs / SAMPLING_SHARE)).unref();
  }

  stats(): RunStats {
    const { run } = this;
    const census = takeCensus(run);
    const passed = countPassed(run.program.sites, run.tallies, (id) => census.get(run.program.sites[id])?.present ?? 0);
    const elapsedMs = (this.endMs ?? performance.now()) - this.startMs;
    const nodes = sitesInReadingOrder(run.program)
      .filter((site) => site.kind !== "end" && (site.kind !== "input" || site.plan.definition.schema))
      .map((site) => this.describe(site, census.get(site) ?? new Presence(), passed[site.id]));
    const callsOf = (site: Site): number => passed[site.id] + run.tallies[site.id].filtered;
    const stats = {
      state: this.state,
      elapsedMs,
      earlierMs: this.earlierMs,
      nodes,
      bottleneck: findBottleneck(this.loads, callsOf, elapsedMs),
    };
    const utilization = this.utilization ?? performance.eventLoopUtilization(this.loopAtStart).utilization;
    return { ...stats, advice: adviceFor(stats, { run, loads: this.loads, utilization }) };
  }

  private describe(site: Site, { running, waitingFor, progress }: Presence, passed: number): NodeStats {
    const { id, address, kind } = site;
    const tally = this.run.tallies[id];
    const earlier = this.earlier.at(id);
    const load = this.loads.get(site);
    return {
      id,
      node: address,
      kind,
      done: passed + tally.filtered + (earlier?.done ?? 0),
      running,
      waiting: Object.values(waitingFor).reduce((sum, count) => sum + count, 0),
      failed: tally.failed + (earlier?.failed ?? 0),
      filtered: tally.filtered + (earlier?.filtered ?? 0),
      retries: tally.retries,
      cached: tally.cached,
      meanMs: this.meanMs(site, load?.timing),
      waitingFor,
      waitedMs: { ...load?.waitedMs },
      items: FAN_OUTS.has(kind) ? itemCountsOf(tally) : undefined,
      progress,
      ...this.limitsAt(site),
    };
  }

  /** Of several budgets, the one that is nearest its end. */
  private limitsAt(site: Site): Pick<NodeStats, "budget" | "breaker"> {
    const limits = this.run.limitsAt(site);
    const budgets = limits.flatMap(({ budget }) => (budget ? { spent: budget.spent, total: budget.total } : []));
    const [budget] = budgets.sort((a, b) => b.spent / b.total - a.spent / a.total);
    const breakers = limits.flatMap((limit) => limit.breakers ?? []);
    const breaker = breakers.some(({ isOpen }) => isOpen) ? "open" : "closed";
    return { ...(budget && { budget }), ...(breakers.length > 0 && { breaker }) };
  }

  private meanMs(site: Site, timing: Timing | undefined): number | undefined {
    if (this.run.remote && site.offloaded) return this.run.remote.meanMs(site);
    return timing?.calls ? timing.meanMs : undefined;
  }
}

function accumulate(
  totals: Partial<Record<WaitReason, number>>,
  counts: Partial<Record<WaitReason, number>>,
  ms: number,
): void {
  for (const [reason, count] of Object.entries(counts) as [WaitReason, number][]) {
    totals[reason] = (totals[reason] ?? 0) + count * ms;
  }
}
