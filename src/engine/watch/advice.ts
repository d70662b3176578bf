import { availableCores } from "../../components/threads/cores.js";
import type { Site } from "../../flow/program.js";
import { formatCount, formatDuration, printable } from "../../support/text.js";
import type { Run } from "../core/run.js";
import { couldTravel, travelOf } from "../parts/travel.js";
import type { Load } from "./bottleneck.js";
import { costOfCall, LEAST_CPU_SHARE } from "./reasons.js";
import type { Bottleneck, RunStats } from "./stats.js";
import { leastMsOf } from "./timing.js";

/** What a call must take for a worker to be worth the trip: on its own, and among thousands that travel as one. */
const WORTH_SENDING_MS = { alone: 0.005, inBulk: 0.001, clearly: 0.02 };
/**
 * What `offload` adds to a join whose source splits: CPU time for each item, and the time until its workers have compiled
 * their code, which is some times what they take to start. Measured on CSV files.
 */
const SPLIT_COST = { msEach: 0.000_35, starts: 4, usualStartMs: 100 };
/** A change is advised if it should leave less than this part of the time. */
const CLEAR_GAIN = 0.85;
/** With fewer calls than this, what it costs to send them does not show. */
const MANY_CALLS = 10_000;
/** A limit that was reached for less of the run than this did not hold it back. */
const BINDING_SHARE = 0.25;
const BUSY_THREAD = 0.7;
const OVERLAPPING = 1.5;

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
    toReadInPlace(stats, evidence) ??
    toWiden(stats, evidence)
  );
}

/** Steps of a few microseconds gain from workers only if the parsing moves there too. */
function toOffloadJoin({ nodes, elapsedMs }: RunStats, { run, loads }: Evidence): string | undefined {
  const join = nodes.find(({ id, items }) => {
    const site = run.program.sites[id];
    const isCandidate = items && items.read >= MANY_CALLS && loads.get(site)?.splits && !travelsInBulk(site, run);
    return isCandidate && site.arrow.options.offload === undefined && couldTravel(site, run.recorder !== undefined);
  });
  if (!join || run.watcher.seesEveryItem) return undefined;
  const { msEach, starts, usualStartMs } = SPLIT_COST;
  const offloadedMs = starts * usualStartMs + (elapsedMs + join.items!.read * msEach) / availableCores();
  if (offloadedMs > CLEAR_GAIN * elapsedMs) return undefined;
  return `offload: true on the mapJoin ${printable(join.node)} would spread its reading and its steps over the cores`;
}

/** Judged at the end, since a join that has only begun is always too short. */
function toReadInPlace({ state, nodes, elapsedMs }: RunStats, { run, loads }: Evidence): string | undefined {
  const { remote, program } = run;
  const splits = (site: Site): boolean => loads.get(site)?.splits === true && travelsInBulk(site, run);
  const joins = nodes.filter(({ id, items }) => items && splits(program.sites[id]));
  const items = joins.reduce((sum, join) => sum + join.items!.read, 0);
  if (state !== "done" || !remote || items < MANY_CALLS) return undefined;
  const sent = nodes.filter(({ id }) => program.sites[id].offloaded);
  const stepsMs = sent.reduce((sum, { meanMs = 0, done }) => sum + leastMsOf(done, meanMs), 0);
  const workMs = (elapsedMs - SPLIT_COST.starts * remote.startMs) * remote.workers - items * SPLIT_COST.msEach;
  if (Math.max(workMs, stepsMs) > CLEAR_GAIN * elapsedMs) return undefined;
  const owner = hasOffload(program.sites[joins[0].id]) ? joins[0] : sent[0];
  return `Starting workers and sending them the rows cost more than it saved. Remove offload from ${printable(owner.node)}`;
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
  // Calls that overlap on a worker are waiting for something, and more workers would not shorten that.
  const callsAtOnce = (node.done * (node.meanMs ?? 0)) / elapsedMs;
  const waitsThere = bottleneck.reason === "worker" && callsAtOnce > OVERLAPPING * run.remote!.workers;
  const reason = waitsThere ? "latency" : bottleneck.reason;
  switch (reason) {
    case "cpu": {
      const isWorthIt = bottleneck.share >= LEAST_CPU_SHARE && (costOfCall(stats) ?? 0) >= WORTH_SENDING_MS.clearly;
      return isWorthIt && !site.offloaded ? "offload: true would spread it over the cores" : undefined;
    }
    case "limit":
    case "service":
      return loads.get(site)!.obstacles[reason].worst;
    case "worker":
      return `Work waits for the workers (${formatCount(run.remote!.workers)}). Add threads, if there are cores, or machines in a cluster`;
    case "latency": {
      const join = joinsAbove(site).find((each) => (loads.get(each)?.fullMs ?? 0) > BINDING_SHARE * elapsedMs);
      if (!join) return undefined;
      const isDefault = join.arrow.options.concurrency === undefined;
      const limit = `${formatCount(loads.get(join)!.width)}${isDefault ? " (the default)" : ""}`;
      return `The concurrency of ${printable(join.address)}, ${limit}, sets the pace. Raise it on that ${join.kind}`;
    }
    default:
      return GENERAL[reason];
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
