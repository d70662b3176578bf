import type { Site } from "../../flow/program.js";
import type { Bottleneck, WaitReason } from "./stats.js";
import { leastMsOf, Timing } from "./timing.js";

const MAX_OBSTACLES = 16;

/** How long each limit has held flows up, by the advice for it. */
class Obstacles {
  private readonly ms = new Map<string, number>();

  add(advice: string, ms: number): void {
    if (this.ms.size < MAX_OBSTACLES || this.ms.has(advice)) this.ms.set(advice, (this.ms.get(advice) ?? 0) + ms);
  }

  get worst(): string | undefined {
    return [...this.ms].sort((a, b) => b[1] - a[1])[0]?.[0];
  }
}

/** The time that flows have spent at one site, summed over flows. */
export class Load {
  readonly timing = new Timing();
  runningMs = 0;
  readonly waitedMs: Partial<Record<WaitReason, number>> = {};
  readonly idleSeatMs: Partial<Record<WaitReason, number>> = {};
  readonly obstacles = { limit: new Obstacles(), service: new Obstacles() };
  /** For a join: its concurrency, how long that has kept items from starting, and whether its source has parts. */
  width = 0;
  fullMs = 0;
  splits: boolean | undefined = undefined;
}

/** Waits that follow from a hold-up elsewhere. A join's own hold-ups count by the concurrency that they leave unused. */
const SYMPTOMS = new Set<string>(["seat", "backlog", "earlier item", "collector"]);
/** If step functions block the thread for this part of the time, nothing else matters. */
const CPU_BOUND = 0.5;

export function findBottleneck(
  loads: ReadonlyMap<Site, Load>,
  callsOf: (site: Site) => number,
  elapsedMs: number,
): Bottleneck | undefined {
  const blocking: Suspect[] = [];
  const waiting: Suspect[] = [];
  for (const [site, { timing, runningMs, waitedMs, idleSeatMs }] of loads) {
    const calls = site.behaviour?.kind === "batched" ? timing.calls : Math.max(callsOf(site), timing.calls);
    if (timing.calls > 0) blocking.push({ site, reason: "cpu", ms: leastMsOf(calls, timing.meanBlockingMs) });
    waiting.push({ site, reason: "latency", ms: runningMs });
    const waits = Object.entries(waitedMs).filter(([reason]) => !SYMPTOMS.has(reason));
    for (const [reason, ms] of [...waits, ...Object.entries(idleSeatMs)]) {
      waiting.push({ site, reason: reason as WaitReason, ms });
    }
  }
  const isCpuBound = total(blocking) > CPU_BOUND * elapsedMs || total(waiting) === 0;
  const suspects = isCpuBound ? blocking : waiting;
  if (total(suspects) === 0) return undefined;
  const { site, reason, ms } = suspects.reduce((worst, suspect) => (suspect.ms > worst.ms ? suspect : worst));
  const share = ms / Math.max(total(suspects), isCpuBound ? elapsedMs : 0);
  return { id: site.id, node: site.address, reason, share };
}

interface Suspect {
  readonly site: Site;
  readonly reason: Bottleneck["reason"];
  readonly ms: number;
}

function total(suspects: readonly Suspect[]): number {
  return suspects.reduce((sum, { ms }) => sum + ms, 0);
}
