import { clock } from "../board.js";

export const BEAT_MS = 10;
/** Timers are this late even on a thread that does nothing. */
const JITTER_MS = 2;
const [LAST, LAG] = [0, 1];

/** Shows, in shared memory, whether a thread's event loop turns. The thread writes, and the coordinator reads. */
export class Heartbeat {
  constructor(readonly cells = new Float64Array(new SharedArrayBuffer(16)).fill(Infinity, LAST, LAST + 1)) {}

  /** When the loop last turned. `Infinity` while the thread does work of its own, such as starting or importing. */
  get last(): number {
    return this.cells[LAST];
  }

  /** The total time for which the loop was held up while several runs shared the thread. */
  get sharedLagMs(): number {
    return this.cells[LAG];
  }

  beat(isShared: boolean): void {
    const now = clock();
    if (isShared) this.cells[LAG] += Math.max(0, now - this.last - BEAT_MS - JITTER_MS);
    this.cells[LAST] = now;
  }

  suspend(): void {
    this.cells[LAST] = Infinity;
  }
}
