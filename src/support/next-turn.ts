import { clearImmediate, setImmediate } from "node:timers";

/**
 * Runs `task` once, after the event loop has turned. Under fake timers it also counts as a pending fake one, or a test
 * that runs all timers would take the pause for the end, and never fire those that `task` goes on to set.
 */
export function onNextTurn(task: () => unknown): void {
  const { setImmediate: setFake, clearImmediate: clearFake } = globalThis;
  if (setFake === setImmediate) return void setImmediate(task);
  const runOnce = (): void => {
    clearImmediate(real);
    clearFake(fake);
    task();
  };
  const real = setImmediate(runOnce);
  const fake = setFake(runOnce);
}
