import { setImmediate } from "node:timers";
import { invalid } from "../arguments.js";
import type { Scheduler } from "../component.js";
import type { WaitOptions } from "./queue-scheduler.js";
import { SequentialScheduler } from "./sequential-scheduler.js";

// Unrelated code shares the default scheduler, so an error must not stop it.
function throwUncaught(error: unknown): void {
  setImmediate(() => {
    throw error;
  });
}

const shared = new SequentialScheduler({ onError: throwUncaught });
shared.start();

/** The scheduler of components that were given none. It is always running, and an error in it is an uncaught one. */
export const defaultScheduler: Scheduler & { waitUntilFinished(options?: WaitOptions): Promise<void> } = shared;

let enclosing: Scheduler | undefined;
let fallback: Scheduler = defaultScheduler;

export function currentScheduler(): Scheduler {
  return enclosing ?? fallback;
}

/** On a pool's worker, components belong to the pool unless they say otherwise. */
export function setThreadScheduler(scheduler: Scheduler): void {
  fallback = scheduler;
}

/** Calls `build`. Components that it constructs, up to its first `await`, use `scheduler` unless they are given one. */
export function withScheduler<T>(scheduler: Scheduler, build: () => T): T {
  if (typeof scheduler?.schedule !== "function") throw invalid("The scheduler", "an object with schedule()", scheduler);
  const outer = enclosing;
  enclosing = scheduler;
  try {
    return build();
  } finally {
    enclosing = outer;
  }
}
