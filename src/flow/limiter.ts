import type { Key, Numeric } from "./options.js";

/** What a {@link limiter} allows. With `key`, each key is allowed this much. */
export interface LimiterOptions<Value = unknown, Params = never> {
  /** The most cost inside step functions at once. */
  readonly concurrency?: Numeric<Params>;
  /** The most cost that starts in any window of `perMs`, retries included. */
  readonly rate?: { readonly count: Numeric<Params>; readonly perMs: Numeric<Params> };
  readonly key?: (value: Value) => Key;
  /** The most cost that one run may spend, across its resumes. Then it stops with `BUDGET_SPENT`. */
  readonly total?: Numeric<Params>;
  /** How much of the concurrency, the rate and the total one call reserves. Default 1. */
  readonly cost?: number | ((value: Value) => number);
  /** What a call turned out to cost, which corrects the rate and the total. A failed call's is its error's `actualCost`. */
  actualCost?(result: unknown): number;
  /** Rides out an outage: holds all calls after some failures in a row, and sends one at a time until one works. */
  readonly breaker?: BreakerOptions<Params>;
}

/** When a limiter's breaker opens, and what it does then. */
export interface BreakerOptions<Params = never> {
  /** How many retryable failures in a row open it. Default 5. */
  readonly failures?: Numeric<Params>;
  /** The pause between probes. Default 5,000. */
  readonly probeMs?: Numeric<Params>;
  /** Open for this long, it stops the run so that it can be resumed. Default an hour. */
  readonly maxOpenMs?: Numeric<Params>;
}

/** A limit that steps share through their `limit` option. Made by {@link limiter}. */
export class Limiter<in Value = unknown> {
  constructor(readonly options: LimiterOptions<Value>) {}
}

/** Makes a limit on concurrency, rate or both. It holds across every node and run of this process that uses it. */
export function limiter<Value = unknown, Params = never>(options: LimiterOptions<Value, Params>): Limiter<Value> {
  return new Limiter(options);
}
