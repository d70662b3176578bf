/** The wait after a failed attempt: doubled each time up to `maxDelayMs`, plus up to half again so that retries spread. */
export function backoff(delayMs: number, attempt: number, maxDelayMs = Math.max(delayMs, 30_000)): number {
  return Math.min(delayMs * 2 ** Math.min(attempt - 1, 64), maxDelayMs) * (1 + Math.random() / 2);
}
