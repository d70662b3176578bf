import { CallState, NO_SLOT } from "./board.js";
import type { WorkerProxy } from "./worker-proxy.js";

/** A worker that can answer reports its own timeouts. This is its head start. */
const HEAD_START_MS = 10;
/** After so many checks in a row at which it owed an answer, a worker is stuck, and not just short of processor time. */
const STUCK_CHECKS = 50;

export interface Verdict {
  /** The slot of a call that has timed out, though its worker has not said so. */
  readonly timedOut?: number;
  readonly stuck: boolean;
}

const FINE: Verdict = { stuck: false };

/** Finds the timeouts that a worker cannot report, because a function does not give its thread back. */
export class Watchdog {
  private readonly missedChecks = new WeakMap<WorkerProxy, { since: number; checks: number }>();

  check(proxy: WorkerProxy, now: number): Verdict {
    const { board } = proxy.link;
    if (!board) return FINE;
    const time = now - HEAD_START_MS;
    const { running } = board;
    if (running !== NO_SLOT) {
      // Other calls that are late now are late through no fault of their own.
      this.missedChecks.delete(proxy);
      return board.isOverdue(running, time) ? { timedOut: running, stuck: true } : FINE;
    }
    // Any run may be what blocks a shared worker. If that lasts, the pool parts them.
    if (proxy.link.isShared) return FINE;
    const started = proxy.slotsThatAre(CallState.started);
    const isOverdue = proxy.calls.some((_, slot) => board.isOverdue(slot, time));
    const isBlockedByStraggler = proxy.hasStragglers && proxy.backlog > 0 && started.length === 0;
    if (!isOverdue && !isBlockedByStraggler) {
      this.missedChecks.delete(proxy);
      return FINE;
    }
    // A function spins after an `await`, or the worker is slow. With several under way, nobody knows which one.
    const isAlone = started.length === 1 && !proxy.calls.some((call, slot) => !call && board.isOverdue(slot, time));
    // A run that has just left may have held the call up, and the worker is about to say so.
    const isToBlame = isAlone && board.isOverdue(started[0], time) && !proxy.wasHeldUp(started[0]);
    const timedOut = isToBlame ? started[0] : undefined;
    return { timedOut, stuck: this.countMissedCheck(proxy) >= STUCK_CHECKS };
  }

  private countMissedCheck(proxy: WorkerProxy): number {
    const before = this.missedChecks.get(proxy);
    const checks = before?.since === proxy.silentSince ? before.checks + 1 : 1;
    this.missedChecks.set(proxy, { since: proxy.silentSince, checks });
    return checks;
  }
}
