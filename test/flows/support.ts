import { setImmediate } from "node:timers/promises";
import type { LogEntry } from "millrace";
import { afterEach, beforeEach, expect, vi } from "vitest";

export { failureOf, upTo } from "../conformance/trial.js";

export const same = <T>(value: T) => value;

export function fail(message: string, fields?: object): never {
  throw Object.assign(new Error(message), fields);
}

/** A promise that the test settles. */
export function gate<T = void>() {
  let open!: (value: T) => void;
  let refuse!: (error: unknown) => void;
  const opened = new Promise<T>((resolve, reject) => ([open, refuse] = [resolve, reject]));
  return { opened, open, refuse };
}

export const never = () => new Promise<never>(() => {});

export const aborted = (signal: AbortSignal) =>
  new Promise<void>((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));

/** Waits on the global timer, which tests can fake. */
export const sleep = <T = void>(ms: number, value?: T) =>
  new Promise<T>((resolve) => setTimeout(() => resolve(value as T), ms));

/** Waits until `measure` has been the same for many turns of the event loop, and gives it. */
export async function atRest<T>(measure: () => T) {
  for (let last = measure(), calm = 0; ; last = measure()) {
    await setImmediate();
    calm = measure() === last ? calm + 1 : 0;
    if (calm === 20) return last;
  }
}

/** An observer that keeps log lines. */
export function logs() {
  const entries: LogEntry[] = [];
  return { entries, observer: { onLog: (entry: LogEntry) => void entries.push(entry) } };
}

/** Also fails a test that leaves a timer behind. */
export function useFakeTimers() {
  beforeEach(() => void vi.useFakeTimers({ now: 0 }));
  afterEach(async () => {
    // A yield to the event loop has a fake twin, which goes when the real turn comes.
    await setImmediate();
    const left = vi.getTimerCount();
    vi.useRealTimers();
    expect(left, "timers left behind").toBe(0);
  });
}

/** Finishes a run the way that the manual tells users to. */
export async function withAllTimers<T>(running: Promise<T>) {
  running.catch(() => {});
  await vi.runAllTimersAsync();
  return running;
}
