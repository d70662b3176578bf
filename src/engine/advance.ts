/** Moves a flow from site to site, and ends it. Whoever calls one of these must not touch the fiber afterwards. */
import type { FlowError, FlowErrorCode } from "../errors/flow-error.js";
import type { Plan, Site, StepSite } from "../flow/program.js";
import { notAwaitable } from "../support/thenable.js";
import { failureAt, isFatal } from "./failures.js";
import type { Fiber } from "./fiber.js";
import { pace } from "./pace.js";
import type { Fused } from "./steps/fuse.js";
import { runPlain, SUSPENDED } from "./steps/plain.js";
import { isEchoOfAbort } from "./stop.js";

export function advance(fiber: Fiber, site: Site, value: unknown): void {
  if (!pace.enter()) return postpone(fiber, site, value);
  proceed(fiber, site, value);
  pace.leave();
}

export function postpone(fiber: Fiber, site: Site, value: unknown): void {
  fiber.site = site;
  awaitTurn(fiber, () => proceed(fiber, site, value));
}

export function awaitTurn(fiber: Fiber, resume: () => void): void {
  if (fiber.cancelled) retire(fiber);
  else pace.defer(fiber.pause("turn", resume));
}

/** Runs a new flow until it waits or ends. The caller has entered `pace`. */
export function launch(fiber: Fiber, plan: Plan, value: unknown): void {
  if (fiber.entry !== undefined && fiber.entry.resume(fiber, plan)) return;
  fiber.run.welcome(fiber, plan.first);
  proceed(fiber, plan.first, value);
}

/** As `advance`, for a caller that has entered `pace`. */
export function proceed(fiber: Fiber, site: Site, value: unknown): void {
  if (fiber.cancelled !== undefined) return retire(fiber);
  while (site.plain && !fiber.careful) {
    const fused = site.fused as Fused | undefined;
    value = fused === undefined ? runPlain(fiber, site as StepSite, value) : fused(fiber, value);
    if (value === SUSPENDED) return;
    site = fiber.site;
  }
  fiber.site = site;
  if (site.kind !== "end") return fiber.run.enter(fiber, site, value);
  if (fiber.span !== undefined) fiber.run.tracer!.endFlow(fiber, "done");
  if (fiber.subflow === undefined) fiber.frame.onResult(fiber, value);
  else fiber.run.leaveSingle(fiber, fiber.subflow, value);
}

/** Ends the flow with no result. */
export function drop(fiber: Fiber, site: Site): void {
  if (fiber.cancelled !== undefined) return retire(fiber);
  fiber.site = site;
  countDrop(fiber);
  endEmpty(fiber);
}

/** The parent of a subflow with no result has none either. */
export function endEmpty(fiber: Fiber): void {
  while (fiber.subflow !== undefined) {
    fiber.subflow.leave();
    countDrop(fiber);
  }
  fiber.frame.onNoResult(fiber);
}

function countDrop(fiber: Fiber): void {
  fiber.run.tallies[fiber.site.id].filtered++;
  if (fiber.span !== undefined) fiber.run.tracer!.endFlow(fiber, "filtered");
}

/** Ends a cancelled flow. */
export function retire(fiber: Fiber): void {
  for (;;) {
    if (fiber.span !== undefined) fiber.run.tracer!.endFlow(fiber, "cancelled");
    if (fiber.subflow === undefined) break;
    fiber.subflow.leave();
  }
  fiber.frame.release(fiber);
  fiber.frame.settle();
}

/** Fails the flow with something that was thrown at `site`, which had been given `input`. */
export function failWith(
  fiber: Fiber,
  site: Site,
  thrown: unknown,
  input: unknown,
  attempts = 0,
  code?: FlowErrorCode,
): void {
  if (fiber.cancelled && isEchoOfAbort(thrown)) return retire(fiber);
  const error = failureAt(site, thrown, code, attempts);
  const recovery = recoveryFor(fiber, site, error);
  const handled = recovery !== undefined || (!isFatal(error) && mayBeHandledAbove(fiber));
  fiber.run.reportFailure(error, input, handled);
  if (handled && site.behaviour?.kind === "stateful") fiber.entry?.noteFailing(site, error);
  failTowards(fiber, site, error, recovery);
}

/** Sends the flow to the first `recover` that wants the error, or else ends it. */
export function fail(fiber: Fiber, site: Site, error: FlowError): void {
  failTowards(fiber, site, error, recoveryFor(fiber, site, error));
}

function recoveryFor(fiber: Fiber, { recovery }: Site, error: FlowError): Site | undefined {
  if (!recovery || fiber.cancelled || isFatal(error)) return undefined;
  try {
    while (recovery?.arrow.options.when && !notAwaitable(recovery.arrow.options.when(error), "when")) {
      recovery = recovery.recovery;
    }
    return recovery;
  } catch (thrown) {
    fiber.run.reportLate(failureAt(recovery!, thrown));
    return undefined;
  }
}

function failTowards(fiber: Fiber, site: Site, error: FlowError, recovery: Site | undefined): void {
  const { tallies } = fiber.run;
  while (!fiber.cancelled) {
    tallies[site.id].failed++;
    if (recovery) {
      fiber.entry?.saveRecovery(recovery, error);
      tallies[recovery.id].arrived++;
      return advance(fiber, recovery, error);
    }
    fiber.site = site;
    if (fiber.span !== undefined) fiber.run.tracer!.endFlow(fiber, "failed", error);
    if (fiber.subflow === undefined) {
      if (!fiber.frame.owner) fiber.entry?.forgetFailures();
      return fiber.frame.onFailure(fiber, error);
    }
    fiber.subflow.leave();
    site = fiber.site;
    recovery = recoveryFor(fiber, site, error);
  }
  fiber.cancelled.note(error);
  retire(fiber);
}

/** Whether a `recover` or an `onError` lies on the way that a failure at `site` would take. */
export function mayBeHandled(fiber: Fiber, site: Site): boolean {
  return site.recovery ? !fiber.cancelled : mayBeHandledAbove(fiber);
}

function mayBeHandledAbove(fiber: Fiber): boolean {
  if (fiber.cancelled) return false;
  for (let flow: Fiber | undefined = fiber; flow; flow = flow.frame.owner) {
    if (flow !== fiber && flow.site.recovery) return true;
    for (let child = flow.subflow; child; child = child.outer) if (child.site.recovery) return true;
    if (flow.frame.catches) return true;
  }
  return false;
}
