/**
 * Grants claims on several quotas, all or none.
 *
 * Waiters that need the same set of quotas form a lane, first in, first out. Only a lane's first waiter stands in a
 * quota's line, and only in that of the quota that refused it, so it holds up nobody on its other quotas. That alone
 * could send it from line to line for ever. So once several quotas have each refused it `PATIENCE` times, it stands in
 * all their lines at once. This also bounds the moves, and so the work, for each grant.
 */
import { Queue } from "../../support/queue.js";
import { invalid, LONGEST_DELAY_MS } from "../arguments.js";
import { now } from "./clock.js";
import { Line, type Place } from "./line.js";
import { claimEpoch, type Quota } from "./quota.js";

/** A wish for `cost` of a quota's concurrency and of its rate. */
export interface Claim {
  readonly quota: Quota;
  readonly cost: number;
}

/** The answer to a claim. Its methods may be called more than once. */
export interface Permit {
  /** Whether the quotas are held now. */
  readonly granted: boolean;
  /** Says that the work begins: its place in each rate's window counts from now. */
  start(): void;
  /** After `start`: says what the work turned out to cost in a quota's rate. Waiters gain by it at the release. */
  correct(quota: Quota, cost: number): void;
  /** Gives the quotas back, or withdraws a claim that still waits. */
  release(): void;
}

/** Exists for a quota while any permit waits for it. */
export class Waiting {
  waiters = 0;
  readonly line = new Line<Stand>();
  /** The last waiter of each lane whose newest quota this is. */
  readonly lanes = new Map<string, Waiter>();
  timer: NodeJS.Timeout | undefined = undefined;
  timerDue: number | undefined = undefined;
}

/** One claim of a waiter, and its place in that quota's line. */
interface Stand extends Claim, Place {
  readonly waiter: Waiter;
  refusals: number;
}

const PATIENCE = 4;

let arrivals = 0;
/** Quotas whose first in line may be able to go. */
const unsettled = new Set<Quota>();
/** Waiters that were granted and have not been told. */
const untold = new Queue<Waiter>();
let telling = false;

class LedgerPermit implements Permit {
  state: "waiting" | "granted" | "started" | "released" = "waiting";
  waiter: Waiter | undefined = undefined;
  /** Its number in each rate's window. */
  private starts: [Quota, number][] | undefined = undefined;

  constructor(private readonly claims: readonly Claim[]) {}

  get granted(): boolean {
    return this.state === "granted" || this.state === "started";
  }

  grant(): void {
    this.state = "granted";
    for (const { quota, cost } of this.claims) quota.take(cost);
  }

  start(): void {
    if (this.state !== "granted") return;
    this.state = "started";
    for (const { quota, cost } of this.claims) {
      const start = quota.start(cost);
      if (start !== undefined) (this.starts ??= []).push([quota, start]);
      // A start frees nothing, but it may be what gives the first in line a time to wait for.
      if (quota.waiting !== undefined && quota.waiting.timer === undefined) setTimer(quota);
    }
  }

  correct(quota: Quota, cost: number): void {
    for (const [started, start] of this.starts ?? []) if (started === quota) quota.window!.correct(start, cost);
  }

  release(): void {
    const { state } = this;
    if (state === "released") return;
    this.state = "released";
    if (state === "waiting") this.waiter!.leave();
    for (const { quota, cost } of this.claims) {
      if (state === "granted") quota.start(cost);
      quota.giveBack(state === "waiting" ? 0 : cost);
      if (quota.waiting?.line.first) unsettled.add(quota);
    }
    if (unsettled.size > 0) settle();
  }
}

class Waiter {
  private readonly arrival = arrivals++;
  /** Newest quota first: that is most often a key's, which is the best place to wait. */
  private readonly stands: Stand[];
  private readonly lane: string;
  private ahead: Waiter | undefined;
  private behind: Waiter | undefined = undefined;

  constructor(
    readonly permit: LedgerPermit,
    claims: readonly Claim[],
    readonly onGranted: (permit: Permit) => void,
  ) {
    const { arrival } = this;
    this.stands = claims.map(({ quota, cost }) => ({ quota, cost, waiter: this, arrival, index: -1, refusals: 0 }));
    if (claims.length > 1) this.stands.sort((a, b) => b.quota.id - a.quota.id);
    this.lane = claims.length > 1 ? this.stands.map(({ quota }) => quota.id).join() : "";
    for (const { quota } of claims) (quota.waiting ??= new Waiting()).waiters++;
    const { lanes } = this.stands[0].quota.waiting!;
    this.ahead = lanes.get(this.lane);
    lanes.set(this.lane, this);
    if (this.ahead) this.ahead.behind = this;
    else this.lineUp();
  }

  /** Called when it is first in a line whose quota has room or is paused: takes its quotas, or goes to wait for another. */
  advance(): void {
    const refused = this.findRefusal();
    if (refused) return this.waitFor(refused);
    this.permit.grant();
    this.leave();
    untold.push(this);
  }

  leave(): void {
    const { ahead, behind, stands } = this;
    const { lanes } = stands[0].quota.waiting!;
    if (ahead) ahead.behind = behind;
    if (behind) behind.ahead = ahead;
    else if (ahead) lanes.set(this.lane, ahead);
    else lanes.delete(this.lane);
    this.ahead = this.behind = this.permit.waiter = undefined;
    for (const stand of stands) {
      stepOut(stand);
      if (--stand.quota.waiting!.waiters === 0) stand.quota.waiting = undefined;
    }
    if (!ahead) behind?.lineUp();
  }

  private lineUp(): void {
    const stand = this.findRefusal() ?? this.stands[0];
    stepIn(stand);
    unsettled.add(stand.quota);
  }

  private findRefusal(): Stand | undefined {
    return (
      this.stands.find(({ quota }) => quota.isPaused()) ??
      this.stands.find(({ quota, cost }) => !quota.hasRoom(cost)) ??
      this.stands.find(({ quota }) => (quota.waiting!.line.first?.arrival ?? Infinity) < this.arrival)
    );
  }

  private waitFor(refused: Stand): void {
    // A pause can be long and is nobody's gain, so it is no reason to hold other quotas back.
    const insists = !refused.quota.isPaused() && ++refused.refusals >= PATIENCE;
    for (const stand of this.stands) {
      if (stand === refused || (insists && stand.refusals >= PATIENCE)) stepIn(stand);
      else stepOut(stand);
    }
    setTimer(refused.quota);
  }
}

function stepIn(stand: Stand): void {
  if (stand.index < 0) stand.quota.waiting!.line.add(stand);
}

function stepOut(stand: Stand): void {
  if (stand.index < 0) return;
  const { line } = stand.quota.waiting!;
  line.remove(stand);
  if (line.first) unsettled.add(stand.quota);
  else setTimer(stand.quota);
}

/** Leaves the quota with a timer if, and only if, the first in its line waits for time to pass. */
function setTimer(quota: Quota): void {
  const waiting = quota.waiting!;
  const { first } = waiting.line;
  // There can be room already, if the clock moved on since the waiter was refused.
  const due = first && (quota.hasRoom(first.cost) ? 0 : quota.nextChance(first.cost));
  if (due === waiting.timerDue) return;
  clearTimeout(waiting.timer);
  waiting.timerDue = due;
  waiting.timer = undefined;
  if (due === undefined) return;
  const wake = (): void => {
    waiting.timer = waiting.timerDue = undefined;
    unsettled.add(quota);
    settle();
  };
  waiting.timer = setTimeout(wake, Math.min(Math.max(Math.ceil(due - now()), 0), LONGEST_DELAY_MS));
}

/** Takes the longest-waiting first in line off the unsettled quotas. */
function takeOldestUnsettled(): Stand | undefined {
  let oldest: Stand | undefined;
  for (const quota of unsettled) {
    const first = quota.waiting?.line.first;
    if (!first) unsettled.delete(quota);
    else if (!oldest || first.arrival < oldest.arrival) oldest = first;
  }
  if (oldest) unsettled.delete(oldest.quota);
  return oldest;
}

/** Grants all that can be granted, and only then calls back, so callbacks always find the accounts in order. */
function settle(): void {
  for (let first; (first = takeOldestUnsettled());) {
    if (first.quota.hasRoom(first.cost) || first.quota.isPaused()) first.waiter.advance();
    else setTimer(first.quota);
  }
  if (!telling) tell();
}

function tell(): void {
  telling = true;
  try {
    for (let waiter; (waiter = untold.shift());) if (waiter.permit.granted) waiter.onGranted(waiter.permit);
  } finally {
    telling = false;
    // A callback that throws must not leave the others holding permits that they know nothing of.
    if (untold.size > 0) void Promise.resolve().then(tell);
  }
}

function mergeRepeats(claims: readonly Claim[]): readonly Claim[] {
  const repeats = claims.length > 8 || claims.some((a, i) => claims.findIndex((b) => b.quota === a.quota) < i);
  if (!repeats) return claims;
  const costs = new Map<Quota, number>();
  for (const { quota, cost } of claims) costs.set(quota, (costs.get(quota) ?? 0) + cost);
  return Array.from(costs, ([quota, cost]) => ({ quota, cost }));
}

/**
 * Claims all of `claims` or none. If they can be had now, the permit comes back granted and `onGranted` is not called.
 * Otherwise it is called later, from a release or a timer. The permit keeps `claims`, which must not change meanwhile.
 * Throws if a cost could never be granted.
 */
export function claim(claims: readonly Claim[], onGranted: (permit: Permit) => void): Permit {
  if (claims.length > 1) claims = mergeRepeats(claims);
  let free = true;
  for (const { quota, cost } of claims) {
    if (!quota.fits(cost)) throw invalid("A claim's cost", "a number from 0 up to its limit", cost);
    free &&= quota.waiting?.line.first === undefined && quota.hasRoom(cost);
  }
  claimEpoch.current++;
  for (const { quota } of claims) quota.users++;
  const permit = new LedgerPermit(claims);
  if (free) {
    permit.grant();
  } else {
    permit.waiter = new Waiter(permit, claims, onGranted);
    // Only timers are set here: granting would call `onGranted` before the caller has its permit.
    for (const quota of unsettled) setTimer(quota);
    unsettled.clear();
  }
  return permit;
}
