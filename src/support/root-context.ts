import { AsyncResource } from "node:async_hooks";

const root = new AsyncResource("millrace");

/**
 * Calls `task` in the async context in which this package was imported. A thread, socket or timer that runs share must
 * be made there, or it would keep the `AsyncLocalStorage` stores of the run that happened to make it.
 */
export function outsideRuns<T>(task: () => T): T {
  return root.runInAsyncScope(task);
}
