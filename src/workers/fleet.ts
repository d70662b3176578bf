import type { RemoteCall } from "../engine/remote.js";
import { CallState, clock } from "./board.js";
import { Lane, type LaneOwner } from "./lane.js";
import { BATCHES_IN_FLIGHT, type Route } from "./route.js";
import type { Transport } from "./transport.js";

/** Calls are moved to an idle worker if they would otherwise wait for about this many batches' time. */
const PATIENCE_BATCHES = 4;
/** Beside a call that takes this long, a trip across the network costs nothing. */
const HEAVY_MS = 20;

/** The workers of one run, and the choice among them. A worker starts only when all the others have work. */
export class Fleet {
  readonly lanes: Lane[] = [];

  constructor(
    protected readonly transport: Transport,
    protected readonly owner: LaneOwner,
  ) {}

  /** The least busy lane with room for a batch of this route. */
  laneFor(route: Route): Lane | undefined {
    let best: Lane | undefined;
    for (const lane of this.lanes) {
      if (lane.accepts(route) && (!best || (lane.backlog - best.backlog || lane.held - best.held) < 0)) best = lane;
    }
    return best?.held === 0 ? best : (this.connect() ?? best);
  }

  /** Whether a worker is about to run out of calls to start. */
  isHungry(routes: readonly Route[]): boolean {
    if (routes.some(({ queued }) => queued > 0)) return false;
    // A heavy call that waits its turn here could be running on another machine.
    const isHeavy = routes.some(({ open, callMs }) => open > 0 && callMs > HEAVY_MS);
    const backlog = this.lanes.reduce((sum, lane) => sum + lane.backlog, 0);
    return backlog < this.transport.workers * (isHeavy ? 1 : BATCHES_IN_FLIGHT);
  }

  emptyLane(): Lane | undefined {
    return this.lanes.find((lane) => lane.held === 0) ?? this.connect();
  }

  endTrials(): void {
    for (const lane of this.lanes) if (lane.held === 0) lane.state = "open";
  }

  remove(lane: Lane): void {
    lane.state = "gone";
    this.lanes.splice(this.lanes.indexOf(lane), 1);
  }

  /** If a worker has nothing to start, withdraws calls that wait behind slow ones on another, and returns them. */
  takeBackForIdle(routes: readonly (Route | undefined)[]): RemoteCall[] {
    const idle = this.lanes.filter((lane) => lane.state === "open" && lane.backlog === 0);
    if (idle.length === 0 && this.lanes.length >= this.transport.workers) return [];
    const { batchMs } = this.transport;
    const longAgo = clock() - PATIENCE_BATCHES * batchMs;
    for (const lane of this.lanes) {
      if (lane.state !== "open" || lane.backlog === 0) continue;
      const isStarting = lane.silentSince === Infinity;
      // Calls that wait for I/O may have their heavy part still to come, so a new worker keeps its share of them.
      if (isStarting && !idle.some(({ held }) => held === 0)) continue;
      const queued = lane.slotsThatAre(CallState.queued);
      // With nothing else on its hands, the worker is about to start the first of them.
      if (!isStarting && lane.held === queued.length) queued.shift();
      if (queued.length === 0) continue;
      const isHeavy = routes[lane.calls[queued[0]]!.steps[0].id]!.callMs >= batchMs;
      if (!isStarting && !isHeavy && lane.silentSince > longAgo) continue;
      const share = isHeavy ? queued.slice(-1) : queued;
      return share.flatMap((slot) => lane.withdraw(slot) ?? []);
    }
    return [];
  }

  /** Signals those of the calls that have started. Withdraws the others, and returns them. */
  abort(calls: ReadonlySet<RemoteCall>, reasons: ReadonlyMap<RemoteCall, unknown>): RemoteCall[] {
    const withdrawn: RemoteCall[] = [];
    for (const lane of this.lanes) {
      const slotsByReason = new Map<unknown, number[]>();
      lane.calls.forEach((call, slot) => {
        if (!call || !calls.has(call)) return;
        const reason = reasons.get(call);
        if (lane.withdraw(slot)) withdrawn.push(call);
        else if (!slotsByReason.get(reason)?.push(slot)) slotsByReason.set(reason, [slot]);
      });
      for (const [reason, slots] of slotsByReason) lane.abort(slots, reason);
    }
    return withdrawn;
  }

  private connect(): Lane | undefined {
    if (this.lanes.length >= this.transport.workers) return undefined;
    const lane = new Lane(this.transport, this.owner);
    this.lanes.push(lane);
    return lane;
  }
}
