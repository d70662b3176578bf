import { clearTimeout, setTimeout } from "node:timers";

/** Whether the promise was fulfilled in time. Rejects if it was rejected in time. */
export async function within(ms: number, promise: Promise<unknown>): Promise<boolean> {
  let timer;
  try {
    return await Promise.race([
      promise.then(() => true),
      new Promise<false>((late) => (timer = setTimeout(late, ms, false))),
    ]);
  } finally {
    clearTimeout(timer);
  }
}

/** The pause between heartbeats. Silence is counted in beats, so that a process's own pause is not held against others. */
export function beatMs(leaseMs: number): number {
  return Math.min(leaseMs / 5, 1000);
}

/** Lets loops wait until a condition may have changed. */
export class Condition {
  private next: Promise<void> | undefined;
  private wake: (() => void) | undefined;

  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await (this.next ??= new Promise((resolve) => (this.wake = resolve)));
  }

  notify(): void {
    this.wake?.();
    this.next = this.wake = undefined;
  }
}
