import type { Claim, Permit } from "../../components/resources/ledger.js";
import { KeyedQuotas, type Quota, type QuotaLimits } from "../../components/resources/quota.js";
import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { checkedKey } from "../../flow/key.js";
import type { Limiter, LimiterOptions } from "../../flow/limiter.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { Key } from "../../flow/options.js";
import type { Run } from "../core/run.js";
import { Breakers, type BreakerCall } from "./breaker.js";
import { Budget } from "./budget.js";
import { StoredRate } from "./stored-rate.js";

/** Runs share a limiter's quotas if they give its numbers the same values. */
const quotasOfLimiter = new WeakMap<Limiter<never>, Map<string, KeyedQuotas>>();

/** A limiter in one run. Its concurrency and rate are the process's; its budget and breaker are the run's. */
export class Limit {
  readonly concurrency: number | undefined;
  readonly keyed: boolean;
  readonly options: LimiterOptions;
  readonly numbers: QuotaLimits;
  readonly quotas: KeyedQuotas;
  readonly budget: Budget | undefined;
  readonly breakers: Breakers | undefined;
  readonly storedRate: StoredRate | undefined;

  /** `names` say where it is used, and are what a journal knows it by. */
  constructor(
    run: Run,
    limiter: Limiter,
    params: unknown,
    node: string,
    names: (option: "total" | "rate") => string[],
  ) {
    const options = (this.options = limiter.options);
    const concurrency = resolveNumber("limit.concurrency", options.concurrency, params, node);
    const count = resolveNumber("limit.rate.count", options.rate?.count, params, node);
    const perMs = resolveNumber("limit.rate.perMs", options.rate?.perMs, params, node);
    const total = resolveNumber("limit.total", options.total, params, node);
    const rate = count !== undefined && perMs !== undefined ? { count, perMs } : undefined;
    const variants = quotasOfLimiter.get(limiter) ?? new Map<string, KeyedQuotas>();
    const variant = `${concurrency} ${count} ${perMs}`;
    this.numbers = { concurrency, rate };
    this.quotas = variants.get(variant) ?? new KeyedQuotas(this.numbers);
    quotasOfLimiter.set(limiter, variants.set(variant, this.quotas));
    this.concurrency = options.cost === undefined ? concurrency : undefined;
    this.keyed = options.key !== undefined;
    const table = run.recorder?.table("limiters");
    this.budget = total === undefined ? undefined : new Budget(total, table, table ? names("total") : []);
    // So that a resumed run shows what has been spent, before its first call.
    if (!this.keyed) this.budget?.accountOf(undefined);
    this.breakers = options.breaker && new Breakers(run, options.breaker, params, node);
    this.storedRate = table && rate && new StoredRate(table, names("rate")[0], rate.perMs);
  }

  charge(value: unknown): Charge {
    const { key, cost = 1 } = this.options;
    const ownKey = key && checkedKey(key(value), "a limiter's key");
    return new Charge(this, ownKey, typeof cost === "function" ? cost(value) : cost);
  }
}

/** What one call asks of one limiter. Worked out once, before the function can change the value. */
export class Charge implements BreakerCall {
  isProbe = false;
  private isReserved = false;
  quota: Quota | undefined = undefined;
  private recordedAt = 0;

  constructor(
    readonly limit: Limit,
    readonly key: Key,
    readonly cost: number,
  ) {}

  get breaker(): Breakers | undefined {
    return this.limit.breakers;
  }

  claim(): Claim {
    const { limit, key, cost } = this;
    const quota = (this.quota = limit.quotas.get(key));
    limit.storedRate?.restore(key, quota);
    if (typeof cost === "number" && quota.fits(cost)) return { quota, cost };
    const message = `a cost of ${preview(cost)} can never fit its limiter. Raise the limit, or split the work`;
    throw new FlowError("LIMIT_EXCEEDED", message);
  }

  pause(ms: number): void {
    this.limit.quotas.get(this.key).pause(ms);
  }

  /** Returns false if it must wait for calls under way to say what they cost. Throws if the budget is spent. */
  fitsBudget(): boolean {
    return this.limit.budget?.hasRoom(this.key, this.cost) ?? true;
  }

  awaitBudget(wake: () => void): void {
    this.limit.budget!.awaitChange(this.key, wake);
  }

  /** Returns whether a journal must commit the reservation before the call is made. */
  reserve(): boolean {
    const { budget, storedRate } = this.limit;
    budget?.reserve(this.key, this.cost);
    this.isReserved = budget !== undefined;
    storedRate?.add(this.key, this.quota!, (this.recordedAt = Date.now()), this.cost);
    return storedRate !== undefined || budget?.isStored === true;
  }

  actualCostOf(result: unknown): number | undefined {
    const { options } = this.limit;
    if (!options.actualCost) return undefined;
    const cost = options.actualCost(result);
    if (typeof cost === "number" && cost >= 0 && cost < Infinity) return cost;
    throw new TypeError(`actualCost must give a number, 0 or more, but gave ${preview(cost)}`);
  }

  /** The attempt has ended, and cost this much, if that is known. */
  settle(actualCost: number | undefined, permit: Permit): void {
    if (actualCost === undefined) return;
    permit.correct(this.quota!, actualCost);
    this.limit.storedRate?.add(this.key, this.quota!, this.recordedAt, actualCost - this.cost);
    this.spend(actualCost);
  }

  /** Gives back whatever it still holds. A call that was made is charged in full. */
  end(wasMade: boolean): void {
    this.spend(wasMade ? this.cost : 0);
    this.breaker?.abandon(this);
  }

  private spend(cost: number): void {
    if (!this.isReserved) return;
    this.isReserved = false;
    this.limit.budget!.settle(this.key, this.cost, cost);
  }
}
