import { availableCores } from "../../components/threads/cores.js";
import type { Site } from "../../flow/program.js";
import { formatCount, formatDuration, printable } from "../../support/text.js";
import type { Run } from "../core/run.js";
import { couldTravel, travelOf } from "../parts/travel.js";
import type { Load } from "./bottleneck.js";
import { costOfCall, LEAST_CPU_SHARE } from "./reasons.js";
import type { Bottleneck, RunStats } from "./stats.js";

/** What a call must take for a worker to be worth the trip: on its own, and among thousands that travel as one. */
const WORTH_SENDING_MS = { alone: 0.005, inBulk: 0.001, clearly: 0.02 };
/** With fewer calls than this, what it costs to send them does not show. */
const MANY_CALLS = 10_000;
/** A limit that was reached for less of the run than this did not hold it back. */
const BINDING_SHARE = 0.25;
const BUSY_THREAD = 0.7;

const GENERAL: Partial<Record<Bottleneck["reason"], string>> = {
  commit: "pure: true spares a step its commit",
  "earlier item": "ordered: false lets results pass a slow one",
};

/** What is known of a run, besides its stats. */
export interface Evidence {
  readonly run: Run;
  readonly loads: ReadonlyMap<Site, Load>;
  /** The part of the time for which this thread was not idle. */
  readonly utilization: number;
}

/** What to change to make a run faster, where that follows from the numbers. */
export function adviceFor(stats: RunStats, evidence: Evidence): string | undefined {
  const isBusy = evidence.utilization > BUSY_THREAD;
  return (
    (isBusy ? (toOffloadJoin(stats, evidence) ?? toRemoveOffload(stats, evidence)) : undefined) ??
    toWiden(stats, evidence)
  );
}

/** Steps of a few microseconds gain from workers only if the parsing moves there too. */
function toOffloadJoin({ nodes }: RunStats, { run, loads }: Evidence): string | undefined {
  const join = nodes.find(({ id, items }) => {
    const site = run.program.sites[id];
    const isCandidate = items && items.read >= MANY_CALLS && loads.get(site)?.splits && !travelsInBulk(site, run);
    return isCandidate && site.arrow.options.offload === undefined && couldTravel(site, run.recorder !== undefined);
  });
  if (!join || run.watcher.seesEveryItem || availableCores() < 2) return undefined;
  return `offload: true on the mapJoin ${printable(join.node)} would spread its reading and its steps over the cores`;
}

function toRemoveOffload({ nodes }: RunStats, { run, loads }: Evidence): string | undefined {
  const { sites } = run.program;
  const sent = nodes.filter(({ id, meanMs }) => run.remote && sites[id].offloaded && meanMs !== undefined);
  for (const { id, node, done } of sent) {
    const { plan } = sites[id];
    const join = joinsAbove(sites[id]).findLast((each) => travelsInBulk(each, run));
    if (done < MANY_CALLS || (join && loads.get(join)?.splits)) continue;
    const together = sent.filter((other) =>
      join ? joinsAbove(sites[other.id]).includes(join) : sites[other.id].plan === plan,
    );
    const ms = together.reduce((sum, other) => sum + other.meanMs! * other.done, 0) / done;
    if (ms >= WORTH_SENDING_MS[join ? "inBulk" : "alone"]) continue;
    const owner = sites[id].behaviour!.options.offload ? undefined : callersOf(sites[id]).find(hasOffload);
    const cost = `An item takes ${formatDuration(ms)} on a worker, which is less than sending it costs`;
    return `${cost}. Remove offload from ${printable(owner?.address ?? node)}`;
  }
  return undefined;
}

function toWiden(stats: RunStats, { run, loads }: Evidence): string | undefined {
  const { bottleneck, nodes, elapsedMs } = stats;
  const node = nodes.find(({ id }) => id === bottleneck?.id);
  // With one call there is nothing to spread.
  if (!bottleneck || !node || (node.kind === "step" && node.done + node.running + node.waiting < 2)) return undefined;
  const site = run.program.sites[node.id];
  switch (bottleneck.reason) {
    case "cpu": {
      const isWorthIt = bottleneck.share >= LEAST_CPU_SHARE && (costOfCall(stats) ?? 0) >= WORTH_SENDING_MS.clearly;
      return isWorthIt && !site.offloaded ? "offload: true would spread it over the cores" : undefined;
    }
    case "limit":
    case "service":
      return loads.get(site)!.obstacles[bottleneck.reason].worst;
    case "worker":
      return `Work waits for ${formatCount(run.remote!.workers)} workers. Add threads, if there are cores, or a cluster`;
    case "latency": {
      const join = joinsAbove(site).find((each) => (loads.get(each)?.fullMs ?? 0) > BINDING_SHARE * elapsedMs);
      if (!join) return undefined;
      const isDefault = join.arrow.options.concurrency === undefined;
      const limit = `${formatCount(loads.get(join)!.width)}${isDefault ? " (the default)" : ""}`;
      return `The concurrency of ${printable(join.address)}, ${limit}, sets the pace. Raise it on that ${join.kind}`;
    }
    default:
      return GENERAL[bottleneck.reason];
  }
}

function travelsInBulk(join: Site, { remote, recorder }: Run): boolean {
  const travel = remote && travelOf(join);
  const isAllowed = travel?.movesCallbacks || join.arrow.options.concurrency === undefined;
  return travel !== undefined && travel.isWhole && isAllowed && (travel.isPure || !recorder);
}

/** The arrows that lead to a site, innermost first. */
function callersOf({ plan: { caller } }: Site): Site[] {
  return caller ? [caller, ...callersOf(caller)] : [];
}

function joinsAbove(site: Site): Site[] {
  return callersOf(site).filter(({ kind }) => kind === "mapJoin" || kind === "gather" || kind === "graphJoin");
}

function hasOffload({ arrow }: Site): boolean {
  return arrow.options.offload === true;
}
