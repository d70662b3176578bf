import type { Claim } from "../../components/resources/ledger.js";
import { KeyedQuotas } from "../../components/resources/quota.js";
import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { Limiter, LimiterOptions } from "../../flow/limiter.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { Key } from "../../flow/options.js";
import { checkedKey } from "../../flow/key.js";

/** Runs share a limiter's quotas if they give its numbers the same values. */
const quotasOfLimiter = new WeakMap<Limiter<never>, Map<string, KeyedQuotas>>();

/** What one call asks of one limiter. Worked out once, before the function can change the value. */
export interface Charge {
  readonly limit: Limit;
  readonly key: Key;
  readonly cost: number;
}

/** A limiter with the numbers that it has in one run. */
export class Limit {
  readonly concurrency: number | undefined;
  readonly keyed: boolean;
  private readonly options: LimiterOptions;
  private readonly quotas: KeyedQuotas;

  constructor(limiter: Limiter, params: unknown, node: string) {
    const options = (this.options = limiter.options);
    const concurrency = resolveNumber("limit.concurrency", options.concurrency, params, node);
    const count = resolveNumber("limit.rate.count", options.rate?.count, params, node);
    const perMs = resolveNumber("limit.rate.perMs", options.rate?.perMs, params, node);
    const rate = count !== undefined && perMs !== undefined ? { count, perMs } : undefined;
    const variants = quotasOfLimiter.get(limiter) ?? new Map<string, KeyedQuotas>();
    const variant = `${concurrency} ${count} ${perMs}`;
    this.quotas = variants.get(variant) ?? new KeyedQuotas({ concurrency, rate });
    quotasOfLimiter.set(limiter, variants.set(variant, this.quotas));
    this.concurrency = options.cost === undefined ? concurrency : undefined;
    this.keyed = options.key !== undefined;
  }

  get hasRate(): boolean {
    return this.options.rate !== undefined;
  }

  charge(value: unknown): Charge {
    const { key, cost = 1 } = this.options;
    return {
      limit: this,
      key: key && checkedKey(key(value), "a limiter's key"),
      cost: typeof cost === "function" ? cost(value) : cost,
    };
  }

  claim({ key, cost }: Charge): Claim {
    const quota = this.quotas.get(key);
    if (typeof cost === "number" && quota.fits(cost)) return { quota, cost };
    const message = `a cost of ${preview(cost)} can never fit its limiter. Raise the limit, or split the work`;
    throw new FlowError("LIMIT_EXCEEDED", message);
  }

  pause({ key }: Charge, ms: number): void {
    this.quotas.get(key).pause(ms);
  }
}

/** Honours a delay that an error asked for: in the limiters of the call's key, or in all its limiters if none has keys. */
export function pauseLimits(charges: readonly Charge[], ms: number): void {
  const keyed = charges.filter(({ limit }) => limit.keyed);
  for (const charge of keyed.length > 0 ? keyed : charges) charge.limit.pause(charge, ms);
}
