import type { RemoteCall } from "../engine/core/remote.js";
import { CallState, clock } from "./board.js";
import { WorkerProxy, type ProxyOwner } from "./worker-proxy.js";
import { BATCHES_IN_FLIGHT, type Route } from "./route.js";
import type { Transport } from "./transport.js";

/** Calls are moved to an idle worker if they would otherwise wait for about this many batches' time. */
const PATIENCE_BATCHES = 4;
/** Beside a call that takes this long, a trip across the network costs nothing. */
const HEAVY_MS = 20;

/** The workers of one run, and the choice among them. A worker starts only when all the others have work. */
export class WorkerSet {
  readonly proxies: WorkerProxy[] = [];

  constructor(
    protected readonly transport: Transport,
    protected readonly owner: ProxyOwner,
  ) {}

  /** The least busy proxy with room for a batch of this route. */
  proxyFor(route: Route): WorkerProxy | undefined {
    let best: WorkerProxy | undefined;
    for (const proxy of this.proxies) {
      if (proxy.accepts(route) && (!best || (proxy.backlog - best.backlog || proxy.held - best.held) < 0)) best = proxy;
    }
    return best?.held === 0 ? best : (this.connect() ?? best);
  }

  /** Whether a worker is about to run out of calls to start. */
  isHungry(routes: readonly Route[]): boolean {
    if (routes.some(({ queued }) => queued > 0)) return false;
    // A heavy call that waits its turn here could be running on another machine.
    const isHeavy = routes.some(({ open, callMs }) => open > 0 && callMs > HEAVY_MS);
    const backlog = this.proxies.reduce((sum, proxy) => sum + proxy.backlog, 0);
    return backlog < this.transport.workers * (isHeavy ? 1 : BATCHES_IN_FLIGHT);
  }

  emptyProxy(): WorkerProxy | undefined {
    return this.proxies.find((proxy) => proxy.held === 0) ?? this.connect();
  }

  endTrials(): void {
    for (const proxy of this.proxies) if (proxy.held === 0) proxy.state = "open";
  }

  remove(proxy: WorkerProxy): void {
    proxy.state = "gone";
    this.proxies.splice(this.proxies.indexOf(proxy), 1);
  }

  /** If a worker has nothing to start, withdraws calls that wait behind slow ones on another, and returns them. */
  takeBackForIdle(routes: readonly (Route | undefined)[]): RemoteCall[] {
    const idle = this.proxies.filter((proxy) => proxy.state === "open" && proxy.backlog === 0);
    if (idle.length === 0 && this.proxies.length >= this.transport.workers) return [];
    const { batchMs } = this.transport;
    const longAgo = clock() - PATIENCE_BATCHES * batchMs;
    for (const proxy of this.proxies) {
      if (proxy.state !== "open" || proxy.backlog === 0) continue;
      const isStarting = proxy.silentSince === Infinity;
      // Calls that wait for I/O may have their heavy part still to come, so a new worker keeps its share of them.
      if (isStarting && !idle.some(({ held }) => held === 0)) continue;
      const queued = proxy.slotsThatAre(CallState.queued);
      // With nothing else on its hands, the worker is about to start the first of them.
      if (!isStarting && proxy.held === queued.length) queued.shift();
      if (queued.length === 0) continue;
      const isHeavy = routes[proxy.calls[queued[0]]!.steps[0].id]!.callMs >= batchMs;
      if (!isStarting && !isHeavy && proxy.silentSince > longAgo) continue;
      const share = isHeavy ? queued.slice(-1) : queued;
      return share.flatMap((slot) => proxy.withdraw(slot) ?? []);
    }
    return [];
  }

  /** Signals those of the calls that have started. Withdraws the others, and returns them. */
  abort(calls: ReadonlySet<RemoteCall>, reasons: ReadonlyMap<RemoteCall, unknown>): RemoteCall[] {
    const withdrawn: RemoteCall[] = [];
    for (const proxy of this.proxies) {
      const slotsByReason = new Map<unknown, number[]>();
      proxy.calls.forEach((call, slot) => {
        if (!call || !calls.has(call)) return;
        const reason = reasons.get(call);
        if (proxy.withdraw(slot)) withdrawn.push(call);
        else if (!slotsByReason.get(reason)?.push(slot)) slotsByReason.set(reason, [slot]);
      });
      for (const [reason, slots] of slotsByReason) proxy.abort(slots, reason);
    }
    return withdrawn;
  }

  private connect(): WorkerProxy | undefined {
    if (this.proxies.length >= this.transport.workers) return undefined;
    const proxy = new WorkerProxy(this.transport, this.owner);
    this.proxies.push(proxy);
    return proxy;
  }
}
