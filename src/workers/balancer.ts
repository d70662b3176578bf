import { clearInterval, setImmediate, setInterval } from "node:timers";
import { timeoutError } from "../engine/core/failures.js";
import type { Remote, RemoteCall, RemoteHost } from "../engine/core/remote.js";
import { FlowError } from "../errors/flow-error.js";
import type { LogEntry } from "../flow/context.js";
import type { Site } from "../flow/program.js";
import { clock } from "./board.js";
import { MessageWriter } from "./message-writer.js";
import { WorkerSet } from "./worker-set.js";
import type { WorkerProxy, ProxyOwner } from "./worker-proxy.js";
import { Outcome, type Reply } from "./protocol.js";
import { Route, USUAL_WIDTH } from "./route.js";
import { MAX_DEATHS, Suspects } from "./suspects.js";
import type { Transport } from "./transport.js";
import { Watchdog } from "./watchdog.js";

/** How often workers that say nothing are looked at, while calls are open. */
const CHECK_MS = { usually: 50, withTimeouts: 10 };
/** Of the calls that have to queue, one in so many is weighed, to notice early that values have grown. */
const WEIGH_EVERY = 64;

/** A cluster's worker passes calls on to a balancer of its own, and needs to hear more of it than the engine does. */
export interface BalancerHost extends RemoteHost {
  measured?(reply: Reply): void;
  /** `isHungry` may have changed. */
  flushed?(): void;
}

/** Turns single calls into batches for a transport's workers, and sees to it that each call settles exactly once. */
export class Balancer implements Remote, ProxyOwner {
  /** By the id of the first step. */
  private readonly routes: (Route | undefined)[] = [];
  private readonly routeList: Route[] = [];
  private readonly workerSet: WorkerSet;
  private readonly timings = new Map<number, { calls: number; ms: number }>();
  private readonly suspects: Suspects;
  private deathsSinceProgress = 0;
  /** With their reasons, until they settle. */
  private readonly aborted = new Map<RemoteCall, unknown>();
  private readonly newlyAborted = new Set<RemoteCall>();
  /** A call that runs again has still started only once. */
  private readonly reportedStarted = new Set<RemoteCall>();
  private watchdog: Watchdog | undefined;
  private checker: NodeJS.Timeout | undefined;
  private isFlushDue = false;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly transport: Transport,
    private readonly host: BalancerHost,
    workerSetFor = (owner: Balancer): WorkerSet => new WorkerSet(transport, owner),
  ) {
    this.workerSet = workerSetFor(this);
    this.suspects = new Suspects(transport.forgivesOneDeath ? 1 : 0);
  }

  get workers(): number {
    return this.transport.workers;
  }

  get startMs(): number {
    return this.workerSet.proxies.at(0)?.startMs ?? 0;
  }

  get isHungry(): boolean {
    return this.suspects.isEmpty && this.workerSet.isHungry(this.routeList);
  }

  /** Sets how many calls of these steps one worker may have under way. */
  limitWidth(steps: readonly Site[], width: number): void {
    this.routeOf(steps).maxWidth = width;
  }

  demand(steps: readonly Site[]): number {
    const { workers, capacity = 0 } = this.transport;
    // As many again wait their turn, so that no place stays empty for a round trip.
    return Math.max(this.routeOf(steps).demand(workers), 2 * capacity - USUAL_WIDTH);
  }

  submit(call: RemoteCall): void {
    if (this.closing) return;
    const route = this.routeOf(call.steps);
    route.add(call);
    if (call.timeoutMs > 0 && !this.watchdog) {
      this.watchdog = new Watchdog();
      this.stopChecking();
    }
    this.checker ??= setInterval(() => this.check(), this.watchdog ? CHECK_MS.withTimeouts : CHECK_MS.usually);
    // The engine may go on submitting for milliseconds, and workers should not wait for that.
    if (route.queued === route.batchSize && route.batchSize > 1) {
      this.workerSet.proxyFor(route)?.send(route, route, route.batchSize);
    }
    if (route.batchSize > 1 && route.queued % WEIGH_EVERY === WEIGH_EVERY - 1) this.weigh(route, call);
    if (!this.isFlushDue) this.flushSoon();
  }

  abort(call: RemoteCall, reason: unknown): void {
    if (this.aborted.has(call)) return;
    // Aborts come in thousands, and one search finds them all.
    if (this.newlyAborted.size === 0) queueMicrotask(() => this.applyAborts());
    this.aborted.set(call, reason);
    this.newlyAborted.add(call);
  }

  /** Gives up those of the calls that have not started, and returns them. They will not settle. */
  withdraw(test: (call: RemoteCall) => boolean): RemoteCall[] {
    const calls = [...this.routeList.flatMap((route) => route.extract(test)), ...this.withdrawSent(test)];
    for (const call of calls) this.forget(call);
    return calls;
  }

  meanMs(step: Site): number | undefined {
    const timing = this.timings.get(step.id);
    return timing && timing.ms / timing.calls;
  }

  close(): Promise<void> {
    this.stopChecking();
    return (this.closing ??= this.transport.close());
  }

  measured(reply: Reply): void {
    const { samples, sizes, timings } = reply;
    this.host.measured?.(reply);
    for (const sample of samples) this.routes[sample.route]!.recordSample(sample);
    for (const [id, results, bytes] of sizes) {
      if (!this.routes[id]!.recordResult(bytes / results)) continue;
      for (const call of this.withdrawSent((call) => call.steps[0].id === id)) this.putBack(call);
    }
    for (const [step, calls, ms] of timings) {
      const before = this.timings.get(step) ?? { calls: 0, ms: 0 };
      this.timings.set(step, { calls: before.calls + calls, ms: before.ms + ms });
    }
    if (samples.length > 0) this.deathsSinceProgress = 0;
  }

  log(entry: LogEntry): void {
    this.host.log(entry);
  }

  settle(call: RemoteCall, outcome: number, payload?: unknown): void {
    if (this.closing) return;
    if (outcome === Outcome.started) {
      if (this.reportedStarted.has(call)) return;
      this.reportedStarted.add(call);
      return call.started();
    }
    if (outcome === Outcome.idle) return call.idles();
    if (outcome === Outcome.skipped) return this.putBack(call);
    if (outcome === Outcome.timedOut) return this.reject(call, timeoutError(call.timeoutMs));
    this.forget(call);
    if (outcome === Outcome.resolved) call.resolve(payload);
    else if (outcome === Outcome.dropped) call.drop(payload as number);
    else call.reject(...(payload as [number, unknown]));
  }

  refuse(call: RemoteCall, error: unknown): void {
    queueMicrotask(() => this.reject(call, error));
  }

  replied(): void {
    if (this.closing) return;
    this.sendSuspects();
    for (const route of this.routeList) this.sendBatches(route, route.batchSize);
    if (!this.isFlushDue) this.flushSoon();
  }

  /** `isNews` is false if the same death has cost another proxy already. */
  lost(proxy: WorkerProxy, how: string, cause: unknown, isNews = true): void {
    if (this.closing) return;
    this.workerSet.remove(proxy);
    const suspects = proxy.suspects().flatMap((slot) => proxy.detach(slot) ?? []);
    if (isNews) this.warn(suspects[0] ?? proxy.calls.find(Boolean), how, cause);
    if (suspects.length === 0 && ++this.deathsSinceProgress > MAX_DEATHS * this.transport.workers) {
      return this.host.fail(new FlowError("WORKER_FAILED", `Workers keep dying idle: the last one ${how}`, { cause }));
    }
    this.runAgain(proxy);
    // Rejections wait a moment, or the calls that they set off would take the new worker from the other suspects.
    for (const call of suspects) {
      const deaths = this.suspects.accuse(call);
      if (this.aborted.has(call)) this.putBack(call);
      else if (call.divisible) this.refuse(call, new FlowError("WORKER_LOST", `its worker ${how}`, { cause }));
      else if (deaths < MAX_DEATHS) this.putBack(call);
      else this.refuse(call, new FlowError("WORKER_LOST", `killed ${deaths} workers: the last ${how}`, { cause }));
    }
    this.replied();
  }

  /** Takes back a proxy's calls, none of which is to blame. */
  recall(proxy: WorkerProxy, how?: string, cause?: unknown): void {
    if (this.closing) return;
    if (how) this.warn(proxy.calls.find(Boolean), how, cause);
    this.workerSet.remove(proxy);
    this.runAgain(proxy);
    this.replied();
  }

  private warn(call: RemoteCall | undefined, how: string, data: unknown): void {
    const node = call?.steps[0].address ?? "";
    this.host.log({ level: "warn", node, message: `A worker ${how}. Its unfinished items run again.`, data });
  }

  private withdrawSent(test: (call: RemoteCall) => boolean): RemoteCall[] {
    return this.workerSet.proxies.flatMap((proxy) => proxy.withdrawWhere(test));
  }

  private routeOf(steps: readonly Site[]): Route {
    const known = this.routes[steps[0].id];
    if (known) return known;
    const ids = steps.map(({ id }) => id);
    const route = new Route(ids, this.transport.batchMs);
    this.routeList.push(route);
    return (this.routes[route.id] = route);
  }

  private weigh(route: Route, call: RemoteCall): void {
    const { writer } = new MessageWriter(this.transport.mode);
    writer.writeLeniently(call.value);
    route.recordInput(writer.size);
  }

  /** An immediate runs when the engine and every settled promise have had their turn: nothing else can fill a batch. */
  private flushSoon(): void {
    this.isFlushDue = true;
    setImmediate(() => {
      this.isFlushDue = false;
      this.flush();
    });
  }

  private flush(): void {
    if (this.closing) return;
    this.sendSuspects();
    for (const route of this.routeList) this.sendBatches(route, 1);
    for (const call of this.workerSet.takeBackForIdle(this.routes)) this.routeOf(call.steps).putBack(call);
    for (const route of this.routeList) this.sendBatches(route, 1);
    this.host.flushed?.();
  }

  private sendBatches(route: Route, atLeast: number): void {
    route.releaseHeld();
    const size = route.shareOf(this.transport.workers);
    while (route.queued >= atLeast) {
      const proxy = this.workerSet.proxyFor(route);
      if (!proxy) return;
      proxy.send(route, route, size);
    }
  }

  private sendSuspects(): void {
    this.workerSet.endTrials();
    while (!this.suspects.isEmpty) {
      const proxy = this.workerSet.emptyProxy();
      if (!proxy) return;
      const call = this.suspects.take()!;
      proxy.send(this.routeOf(call.steps), { take: () => call }, 1);
      proxy.state = "trial";
    }
  }

  private check(): void {
    const now = clock();
    for (const proxy of [...this.workerSet.proxies]) {
      const verdict = this.watchdog?.check(proxy, now);
      const late = verdict?.timedOut === undefined ? undefined : proxy.detach(verdict.timedOut);
      if (verdict?.stuck) this.replace(proxy, late);
      if (late?.reportsStart) this.settle(late, Outcome.started);
      if (late) this.settle(late, Outcome.timedOut);
    }
    this.flush();
    if (this.routeList.every((route) => route.open === 0)) this.stopChecking();
  }

  private stopChecking(): void {
    clearInterval(this.checker);
    this.checker = undefined;
  }

  private replace(proxy: WorkerProxy, culprit: RemoteCall | undefined): void {
    proxy.link.kill();
    if (!culprit) return proxy.lost("was stuck past a timeout");
    this.workerSet.remove(proxy);
    this.runAgain(proxy);
    this.sendSuspects();
  }

  private runAgain(proxy: WorkerProxy): void {
    for (const call of proxy.calls) if (call) this.putBack(call);
  }

  putBack(call: RemoteCall): void {
    if (this.aborted.has(call)) this.refuse(call, this.aborted.get(call));
    else if (!this.suspects.detain(call)) this.routeOf(call.steps).putBack(call);
  }

  private applyAborts(): void {
    const calls = new Set(this.newlyAborted);
    this.newlyAborted.clear();
    if (this.closing) return;
    const isAborted = (call: RemoteCall): boolean => calls.has(call);
    const unstarted = [
      ...this.suspects.extract(isAborted),
      ...this.routeList.flatMap((route) => route.extract(isAborted)),
      ...this.workerSet.abort(calls, this.aborted),
    ];
    for (const call of unstarted) this.settle(call, Outcome.skipped);
  }

  private reject(call: RemoteCall, error: unknown): void {
    this.settle(call, Outcome.failed, [0, error]);
  }

  /** The engine may use the object again, for another call. */
  private forget(call: RemoteCall): void {
    this.routeOf(call.steps).open--;
    this.suspects.forget(call);
    if (this.reportedStarted.size > 0) this.reportedStarted.delete(call);
    if (this.aborted.size > 0 && this.aborted.delete(call)) this.newlyAborted.delete(call);
  }
}
