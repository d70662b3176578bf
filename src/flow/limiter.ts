import type { Key, Numeric } from "./options.js";

/** What a {@link limiter} allows. With `key`, each key is allowed this much. */
export interface LimiterOptions<Value = unknown, Params = never> {
  /** The most cost inside step functions at once. */
  readonly concurrency?: Numeric<Params>;
  /** The most cost that starts in any window of `perMs`, retries included. */
  readonly rate?: { readonly count: Numeric<Params>; readonly perMs: Numeric<Params> };
  readonly key?: (value: Value) => Key;
  /** How much of the concurrency and the rate one call takes. Default 1. */
  readonly cost?: number | ((value: Value) => number);
}

/** A limit that steps share through their `limit` option. Made by {@link limiter}. */
export class Limiter<in Value = unknown> {
  constructor(readonly options: LimiterOptions<Value>) {}
}

/** Makes a limit on concurrency, rate or both. It holds across every node and run of this process that uses it. */
export function limiter<Value = unknown, Params = never>(options: LimiterOptions<Value, Params>): Limiter<Value> {
  return new Limiter(options);
}
