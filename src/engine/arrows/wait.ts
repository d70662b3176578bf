/** `sleep` and `waitFor`. Deadlines are wall-clock times, which a journal keeps. */
import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { Site } from "../../flow/program.js";
import { advance, failWith, retire } from "../core/advance.js";
import { StepContext } from "../core/context.js";
import type { Activity, Fiber } from "../core/fiber.js";
import { outcomeOf } from "../core/outcome.js";
import { Timer } from "../core/timer.js";

/** Timers do not follow the wall clock when that is set, or while the machine is suspended. */
const LOOK_AT_CLOCK_MS = 60_000;

export function enterWait(fiber: Fiber, site: Site, value: unknown): void {
  let until = fiber.record?.noteAt("wait", site)?.until;
  try {
    if (until === undefined) fiber.record?.note("wait", site, { until: (until = deadlineOf(fiber, site, value)) });
    until ??= deadlineOf(fiber, site, value);
  } catch (thrown) {
    return failWith(fiber, site, thrown, value);
  }
  if (fiber.cancelled) retire(fiber);
  else new Wait(fiber, site, value, until).check();
}

function deadlineOf(fiber: Fiber, site: Site, value: unknown): number {
  const { select, options } = site.arrow;
  if (!select) return Date.now() + (resolveNumber("timeoutMs", options.timeoutMs, fiber.instance.params()) ?? Infinity);
  const given = select(value, new StepContext(fiber.contextOwner, site, fiber.index, 1));
  const until =
    given instanceof Date ? given.getTime() : typeof given === "number" ? Date.now() + Math.ceil(given) : NaN;
  if (Number.isFinite(until)) return until;
  throw new TypeError(`sleep needs a finite number of milliseconds or a valid Date, but got ${preview(given)}`);
}

class Wait implements Activity {
  private timer: Timer | undefined = undefined;
  private stopIdling: (() => void) | undefined = undefined;

  constructor(
    private readonly fiber: Fiber,
    private readonly site: Site,
    private readonly value: unknown,
    private readonly until: number,
  ) {}

  check(): void {
    const { fiber, site, until } = this;
    const name = site.kind === "waitFor" ? site.arrow.options.name : undefined;
    const signal = name === undefined ? undefined : fiber.instance.inbox!.peek(name, until);
    const leftMs = until - Date.now();
    this.timer?.clear();
    if (signal || leftMs <= 0) return this.end(signal);
    fiber.activity = this;
    const pause = fiber.pause(name === undefined ? "sleep" : "signal", () => this.check());
    let isAwake = false;
    const wake = (): void => {
      if (isAwake || fiber.cancelled) return;
      isAwake = true;
      // It may have to wait for a later turn, and must not be put on disk meanwhile as if no signal had come.
      fiber.status = "turn";
      pause();
    };
    if (leftMs < Infinity) this.timer = new Timer(Math.min(leftMs, LOOK_AT_CLOCK_MS), wake);
    if (!this.stopIdling) {
      // A served flow leaves memory instead.
      if (!fiber.run.isService) fiber.admission?.noteWaiting(this.value);
      fiber.idlesUntil(new Promise<void>((resolve) => (this.stopIdling = resolve)));
    }
    fiber.instance.inbox?.listen(fiber, name, until, wake);
  }

  interrupt(): void {
    this.timer?.clear();
    this.stopIdling?.();
  }

  private end(signal: { readonly value: unknown; take(): void } | undefined): void {
    const { fiber, site, value } = this;
    this.stopIdling?.();
    fiber.activity = undefined;
    let next;
    try {
      if (site.kind === "waitFor" && !signal)
        throw new FlowError("TIMEOUT", `no signal came by ${new Date(this.until).toISOString()}`);
      next = !signal ? value : site.as === undefined ? signal.value : outcomeOf(site, value, signal.value);
      fiber.record?.save(site.next, next);
      signal?.take();
    } catch (thrown) {
      // If the flow is retried, it waits afresh.
      fiber.record?.note("wait", site, undefined);
      return failWith(fiber, site, thrown, value);
    }
    advance(fiber, site.next, next);
  }
}
