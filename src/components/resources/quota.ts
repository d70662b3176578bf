import { invalid } from "../arguments.js";
import { now } from "./clock.js";
import type { Waiting } from "./ledger.js";
import { RateWindow } from "./rate-window.js";

/** How much of a resource there is. A limit that is left out does not apply. */
export interface QuotaLimits {
  /** The most that may be held at once. */
  readonly concurrency?: number;
  /** The most that may start in any `perMs` milliseconds. */
  readonly rate?: { readonly count: number; readonly perMs: number };
}

/** Forgives the rounding in sums of fractional costs. */
const TOLERANCE = 1e-9;
const FIRST_SWEEP = 64;

let quotasMade = 0;

/** Counts calls of `claim`, so that {@link KeyedQuotas} knows which quotas were got for one that is yet to come. */
export const claimEpoch = { current: 0 };

function checkLimits({ concurrency = Infinity, rate }: QuotaLimits): void {
  if (!(concurrency > 0)) throw invalid("concurrency", "a number above 0", concurrency);
  if (rate === undefined) return;
  if (!(rate.count > 0)) throw invalid("rate.count", "a number above 0", rate.count);
  if (!(Number.isFinite(rate.perMs) && rate.perMs > 0)) throw invalid("rate.perMs", "a number above 0", rate.perMs);
}

/** The accounts of one resource. The ledger decides who gets it; only `fits` and `pause` are for others. */
export class Quota {
  readonly id = quotasMade++;
  /** Permits that hold or wait for this quota. */
  users = 0;
  /** The ledger's record of who waits here, if anyone does. */
  waiting: Waiting | undefined = undefined;
  gotInEpoch = -1;
  private readonly concurrency: number;
  private readonly count: number;
  readonly window: RateWindow | undefined;
  private held = 0;
  /** The rate's share of permits that are granted and have not started. */
  private reserved = 0;
  private pausedUntil = 0;

  constructor(limits: QuotaLimits) {
    checkLimits(limits);
    this.concurrency = (limits.concurrency ?? Infinity) + TOLERANCE;
    this.count = (limits.rate?.count ?? Infinity) + TOLERANCE;
    this.window = limits.rate && new RateWindow(limits.rate.perMs);
  }

  /** Whether a claim of this cost could ever be granted. */
  fits(cost: number): boolean {
    return Number.isFinite(cost) && cost >= 0 && cost <= this.concurrency && cost <= this.count;
  }

  /** Grants nothing for `ms` milliseconds. A longer pause that is under way stands. */
  pause(ms: number): void {
    if (ms > 0) this.pausedUntil = Math.max(this.pausedUntil, now() + ms);
  }

  isPaused(): boolean {
    if (this.pausedUntil !== 0 && this.pausedUntil <= now()) this.pausedUntil = 0;
    return this.pausedUntil !== 0;
  }

  isFull(cost: number): boolean {
    return this.held + cost > this.concurrency;
  }

  hasRoom(cost: number): boolean {
    return !this.isFull(cost) && !this.isPaused() && this.rateAllows(cost);
  }

  /** After `hasRoom` said no: when time alone may change that, or `undefined` if it takes a start or a release. */
  nextChance(cost: number): number | undefined {
    if (this.isFull(cost)) return undefined;
    return this.pausedUntil !== 0 ? this.pausedUntil : this.window?.nextExpiry;
  }

  take(cost: number): void {
    this.held += cost;
    this.reserved += cost;
  }

  /** Returns the start's number in the window, if there is one. */
  start(cost: number): number | undefined {
    this.reserved -= cost;
    return this.window?.record(now(), cost);
  }

  /** Ends one permit's use of the quota. One that only waited gives back a cost of 0. */
  giveBack(cost: number): void {
    this.held -= cost;
    if (--this.users === 0) this.held = this.reserved = 0;
  }

  /** Whether a new quota would behave just as this one does. */
  isIdle(time: number): boolean {
    this.window?.expire(time);
    return this.users === 0 && this.pausedUntil <= time && this.window?.nextExpiry === undefined;
  }

  private rateAllows(cost: number): boolean {
    const { window } = this;
    if (window === undefined || this.reserved + window.total + cost <= this.count) return true;
    window.expire(now());
    return this.reserved + window.total + cost <= this.count;
  }
}

/** A quota for each key, such as a host. Idle ones are forgotten, so get a quota anew for every claim. */
export class KeyedQuotas {
  private quotas = new Map<unknown, Quota>();
  private sweepAt = FIRST_SWEEP;

  constructor(private readonly limits: QuotaLimits) {
    checkLimits(limits);
  }

  /** The key's quota, which is kept at least until the next `claim`. */
  get(key: unknown): Quota {
    let quota = this.quotas.get(key);
    if (quota === undefined) {
      if (this.quotas.size >= this.sweepAt) this.sweep();
      this.quotas.set(key, (quota = new Quota(this.limits)));
    }
    quota.gotInEpoch = claimEpoch.current;
    return quota;
  }

  /** Runs when the keys have doubled, so its cost for each key is constant. */
  private sweep(): void {
    const time = now();
    const kept = new Map<unknown, Quota>();
    for (const [key, quota] of this.quotas) {
      if (quota.gotInEpoch === claimEpoch.current || !quota.isIdle(time)) kept.set(key, quota);
    }
    this.quotas = kept;
    this.sweepAt = Math.max(FIRST_SWEEP, 2 * kept.size);
  }
}
