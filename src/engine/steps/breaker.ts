import { now } from "../../components/resources/clock.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { BreakerOptions } from "../../flow/limiter.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { Key } from "../../flow/options.js";
import { Queue } from "../../support/queue.js";
import { formatDuration } from "../../support/text.js";
import type { Fiber } from "../core/fiber.js";
import type { Run } from "../core/run.js";
import { Timer } from "../core/timer.js";

/** One call, as a breaker sees it. */
export interface BreakerCall {
  readonly key: Key;
  isProbe: boolean;
}

/** The failures in a row of one key. It is open once `openedAt` is set. */
interface Streak {
  failures: number;
  lastError: unknown;
  openedAt: number | undefined;
  /** Whether the next call to come may go as a probe. */
  wantsProbe: boolean;
  timer: Timer | undefined;
  /** By the attempt that they are at. A probe spends one, so it is made by a call that has spent the fewest. */
  readonly held: Map<number, Queue<HeldCall>>;
}

interface HeldCall {
  readonly call: BreakerCall;
  readonly fiber: Fiber;
  readonly wake: () => void;
}

/** A limiter's circuit breaker, for each key. Only keys whose last call failed take memory. */
export class Breakers {
  private readonly streaks = new Map<Key, Streak>();
  private readonly failures: number;
  private readonly probeMs: number;
  private readonly maxOpenMs: number;

  constructor(
    private readonly run: Run,
    { failures, probeMs, maxOpenMs }: BreakerOptions,
    params: unknown,
    private readonly node: string,
  ) {
    this.failures = resolveNumber("limit.breaker.failures", failures, params, node) ?? 5;
    this.probeMs = resolveNumber("limit.breaker.probeMs", probeMs, params, node) ?? 5000;
    this.maxOpenMs = resolveNumber("limit.breaker.maxOpenMs", maxOpenMs, params, node) ?? 3_600_000;
  }

  get isOpen(): boolean {
    return [...this.streaks.values()].some(({ openedAt }) => openedAt !== undefined);
  }

  /** Whether the call must wait. If a probe is due, the call becomes that. */
  holds(call: BreakerCall): boolean {
    const streak = this.streaks.get(call.key);
    if (streak?.openedAt === undefined || call.isProbe) return false;
    call.isProbe = streak.wantsProbe;
    streak.wantsProbe = false;
    return !call.isProbe;
  }

  hold(call: BreakerCall, fiber: Fiber, attempt: number, wake: () => void): void {
    const { held } = this.streaks.get(call.key)!;
    if (!held.has(attempt)) held.set(attempt, new Queue());
    held.get(attempt)!.push({ call, fiber, wake });
  }

  /** Takes an attempt's outcome. Returns true for a failure that was no probe and finds the breaker open, or opens it. */
  report(call: BreakerCall, isOutage: boolean, error?: unknown): boolean {
    const { key, isProbe } = call;
    call.isProbe = false;
    let streak = this.streaks.get(key);
    if (!isOutage) {
      // A slow call from before the outage says nothing about now.
      if (streak && (isProbe || streak.openedAt === undefined)) this.reset(key, streak);
      return false;
    }
    if (!streak) {
      streak = {
        failures: 0,
        lastError: error,
        openedAt: undefined,
        wantsProbe: false,
        timer: undefined,
        held: new Map(),
      };
      this.streaks.set(key, streak);
    }
    streak.lastError = error;
    if (isProbe) this.probeLater(streak);
    else if (streak.openedAt === undefined && ++streak.failures >= this.failures) this.open(streak);
    return streak.openedAt !== undefined && !isProbe;
  }

  /** A probe that ends with no outcome, because it was cancelled, is replaced at once. */
  abandon(call: BreakerCall): void {
    if (!call.isProbe) return;
    call.isProbe = false;
    const streak = this.streaks.get(call.key);
    if (streak) this.probe(streak);
  }

  /** Leaves no timer behind. */
  close(): void {
    for (const { timer } of this.streaks.values()) timer?.clear();
    this.streaks.clear();
  }

  private open(streak: Streak): void {
    streak.openedAt = now();
    const why = `${streak.failures} failures in a row (${messageOf(streak.lastError)})`;
    const message = `the breaker has opened after ${why}. Calls are held, and one is tried every ${formatDuration(this.probeMs)}`;
    this.run.log({ level: "warn", node: this.node, message });
    this.probeLater(streak);
  }

  private probeLater(streak: Streak): void {
    const openMs = now() - streak.openedAt!;
    if (openMs < this.maxOpenMs) return void (streak.timer = new Timer(this.probeMs, () => this.probe(streak)));
    const { lastError: cause } = streak;
    const message = `the breaker has been open for ${formatDuration(openMs)} (${messageOf(cause)}). Resume when the outage is over`;
    this.run.abort(new FlowError("STOPPED", message, { node: this.node, cause }));
  }

  private probe(streak: Streak): void {
    let next = takeLeastTried(streak);
    while (next?.fiber.cancelled) next = takeLeastTried(streak);
    streak.wantsProbe = next === undefined;
    if (!next) return;
    next.call.isProbe = true;
    next.wake();
  }

  private reset(key: Key, { openedAt, timer, held }: Streak): void {
    this.streaks.delete(key);
    timer?.clear();
    if (openedAt === undefined) return;
    const message = `the breaker has closed after ${formatDuration(now() - openedAt)}`;
    this.run.log({ level: "info", node: this.node, message });
    for (const calls of held.values()) while (calls.size > 0) this.run.queue.defer(calls.shift()!.wake);
  }
}

function takeLeastTried({ held }: Streak): HeldCall | undefined {
  const attempt = Math.min(...held.keys());
  const next = held.get(attempt)?.shift();
  if (held.get(attempt)?.size === 0) held.delete(attempt);
  return next;
}
