import { performance } from "node:perf_hooks";
import { clearTimeout, setTimeout } from "node:timers";
import { sitesInReadingOrder } from "../../flow/reading-order.js";
import type { Site, StepSite } from "../../flow/program.js";
import type { Execution } from "../execution.js";
import { findBottleneck, type Load } from "./bottleneck.js";
import { Presence, takeCensus } from "./census.js";
import type { NodeStats, RunStats, WaitReason } from "./stats.js";
import { Timing } from "./stopwatch.js";

const SAMPLE_MS = 20;
/** Samples are spaced so that they take at most this part of the time, however many flows there are. */
const SAMPLING_SHARE = 0.002;
const FAN_OUTS = new Set(["mapJoin", "collect", "graphJoin", "gather"]);

/** Gives a run's stats. Counts are exact; times come from a sample of calls, and from a census taken now and then. */
export class Monitor {
  state: RunStats["state"] = "running";
  private readonly startMs = performance.now();
  private endMs: number | undefined = undefined;
  private sampledMs = this.startMs;
  private lastCostMs = 0;
  private timer: NodeJS.Timeout;
  private readonly loads = new Map<Site, Load>();
  /** What earlier processes of a resumed run had counted. */
  private earlier = new Map<number, NodeStats>();
  private earlierMs = 0;

  constructor(private readonly run: Execution) {
    this.timer = setTimeout(() => this.sample(), SAMPLE_MS).unref();
  }

  continueFrom(stats: RunStats): void {
    this.earlier = new Map(stats.nodes.map((node) => [node.id, node]));
    this.earlierMs = stats.earlierMs + stats.elapsedMs;
  }

  stop(state: RunStats["state"]): void {
    clearTimeout(this.timer);
    this.state = state;
    this.endMs = performance.now();
  }

  loadOf(site: Site): Load {
    let load = this.loads.get(site);
    if (!load) this.loads.set(site, (load = { timing: new Timing(), runningMs: 0, waitedMs: {}, idleSeatMs: {} }));
    return load;
  }

  private sample(): void {
    const now = performance.now();
    const ms = now - this.sampledMs;
    this.sampledMs = now;
    for (const [site, { running, waitingFor, idleSeats }] of takeCensus(this.run)) {
      const load = this.loadOf(site);
      if (site.kind === "step") load.runningMs += running * ms;
      accumulate(load.waitedMs, waitingFor, ms);
      accumulate(load.idleSeatMs, idleSeats, ms);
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
    const passed = this.countPassed(census);
    const elapsedMs = (this.endMs ?? performance.now()) - this.startMs;
    const nodes = sitesInReadingOrder(run.program)
      .filter((site) => site.kind !== "end" && (site.kind !== "input" || site.plan.definition.schema))
      .map((site) => this.describe(site, census.get(site) ?? new Presence(), passed[site.id]));
    const callsOf = (site: Site): number => passed[site.id] + run.tallies[site.id].filtered;
    return {
      state: this.state,
      elapsedMs,
      earlierMs: this.earlierMs,
      nodes,
      bottleneck: findBottleneck(this.loads, callsOf, elapsedMs),
    };
  }

  /** What reaches a site, less what has ended there or is still there, has passed it and reaches the next. */
  private countPassed(census: Map<Site, Presence>): number[] {
    const { program, tallies } = this.run;
    const reached = tallies.map(({ arrived }) => arrived);
    return program.sites.map((site) => {
      const { failed, filtered, cancelled } = tallies[site.id];
      const passed = Math.max(reached[site.id] - failed - filtered - cancelled - (census.get(site)?.present ?? 0), 0);
      if (site.next !== site) reached[site.next.id] += passed;
      return passed;
    });
  }

  private describe(site: Site, { running, waitingFor, progress }: Presence, passed: number): NodeStats {
    const { id, address, kind } = site;
    const tally = this.run.tallies[id];
    const earlier = this.earlier.get(id);
    const load = this.loads.get(site);
    const { read, collected, itemsFiltered, itemsFailed } = tally;
    return {
      id,
      node: address,
      kind,
      done: passed + tally.filtered + (earlier?.done ?? 0),
      running,
      waiting: Object.values(waitingFor).reduce((sum, count) => sum + count, 0),
      failed: tally.failed + (earlier?.failed ?? 0),
      filtered: tally.filtered + (earlier?.filtered ?? 0),
      retries: tally.retries + (earlier?.retries ?? 0),
      meanMs: this.meanMs(site, load?.timing),
      waitingFor,
      waitedMs: { ...load?.waitedMs },
      items: FAN_OUTS.has(kind) ? { read, collected, filtered: itemsFiltered, failed: itemsFailed } : undefined,
      progress,
    };
  }

  private meanMs(site: Site, timing: Timing | undefined): number | undefined {
    if (this.run.remote && site.behaviour?.options.offload) return this.run.remote.meanMs(site as StepSite);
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
