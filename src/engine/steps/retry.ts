import { FlowError } from "../../errors/flow-error.js";
import { isFatal } from "../core/failures.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { RetryOptions } from "../../flow/options.js";
import { backoff } from "../../support/backoff.js";
import { notAwaitable } from "../../support/thenable.js";

/** A step's `retry` option with the numbers that it has in one run. */
export class Retry {
  readonly attempts: number;
  private readonly delayMs: number;
  private readonly maxDelayMs: number | undefined;
  private readonly when: RetryOptions["when"];

  constructor(options: RetryOptions, params: unknown, node: string) {
    this.attempts = resolveNumber("retry.attempts", options.attempts, params, node) ?? 3;
    this.delayMs = resolveNumber("retry.delayMs", options.delayMs, params, node) ?? 100;
    this.maxDelayMs = resolveNumber("retry.maxDelayMs", options.maxDelayMs, params, node);
    this.when = options.when;
  }

  /** These two may throw what `when` throws. */
  allows(thrown: unknown, attempt: number): boolean {
    return attempt < this.attempts && this.isRetryable(thrown, attempt);
  }

  isRetryable(thrown: unknown, attempt: number): boolean {
    if (thrown instanceof FlowError && thrown.node === undefined && thrown.code !== "CANCELLED" && isFatal(thrown))
      return false;
    return this.when === undefined || notAwaitable(this.when(thrown, attempt), "retry.when");
  }

  delayAfter(thrown: unknown, attempt: number): number {
    return Math.max(backoff(this.delayMs, attempt, this.maxDelayMs), requestedDelay(thrown));
  }
}

/** The `retryAfterMs` of an error, or 0. */
export function requestedDelay(thrown: unknown): number {
  return amountIn(thrown, "retryAfterMs") ?? 0;
}

/** A property of whatever was thrown, if that is a finite number, 0 or more. */
export function amountIn(thrown: unknown, property: string): number | undefined {
  const amount = (thrown as Record<string, unknown> | null | undefined)?.[property];
  return typeof amount === "number" && amount >= 0 && amount < Infinity ? amount : undefined;
}
