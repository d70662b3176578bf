import { performance } from "node:perf_hooks";
import type { Site } from "../../flow/program.js";
import { isThenable } from "../../support/thenable.js";
import type { Fiber } from "../core/fiber.js";
import type { AttemptWatch, Watcher } from "../core/watcher.js";

/** A worker's watcher. It times the steps of some flows: reading the clock would be most of a tiny step's cost. */
export class StepTimer implements Watcher {
  readonly seesEveryItem = false;
  readonly seesEveryStep = false;

  constructor(
    private readonly report: (site: number, ms: number) => void,
    /** How many flows to leave untimed, once so many have begun. */
    private readonly gapAfter: (flows: number) => number,
  ) {}

  beginFlow({ run }: Fiber, site: Site): boolean {
    const tally = run.tallies[site.id];
    tally.nextWatched = tally.arrived + this.gapAfter(tally.arrived);
    return true;
  }

  beginAttempt(_fiber: Fiber, site: Site): AttemptWatch {
    let startMs = 0;
    let endMs: number | undefined;
    const end = (): void => this.report(site.id, (endMs ?? performance.now()) - startMs);
    function call(fn: () => unknown): unknown {
      startMs = performance.now();
      const result = fn();
      const now = performance.now();
      if (!isThenable(result)) endMs = now;
      return result;
    }
    return { call, idled: (ms) => void (startMs += ms), done: end, failed: end };
  }

  endFlow(): void {}
  cacheHit(): void {}
  dispatchedFlowEnded(): void {}
}
