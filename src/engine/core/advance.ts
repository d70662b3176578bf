/** Moves a flow from site to site, and ends it. Whoever calls one of these must not touch the fiber afterwards. */
import type { FlowError, FlowErrorCode } from "../../errors/flow-error.js";
import type { Plan, Site } from "../../flow/program.js";
import { notAwaitable } from "../../support/thenable.js";
import { isEchoOfAbort } from "./cancellation.js";
import { failureAt, isFatal } from "./failures.js";
import type { Fiber } from "./fiber.js";
import type { StoredFlow } from "./recorder.js";
import { SUSPENDED } from "./run.js";

export function advance(fiber: Fiber, site: Site, value: unknown): void {
  const { queue } = fiber.run;
  if (!queue.enter()) return postpone(fiber, site, value);
  try {
    proceed(fiber, site, value);
  } catch (thrown) {
    queue.onCrash(thrown);
  } finally {
    queue.leave();
  }
}

export function postpone(fiber: Fiber, site: Site, value: unknown): void {
  fiber.site = site;
  awaitTurn(fiber, () => proceed(fiber, site, value));
}

export function awaitTurn(fiber: Fiber, resume: () => void): void {
  if (fiber.cancelled) retire(fiber);
  else fiber.run.queue.defer(fiber.pause("turn", resume));
}

/** Runs a new flow until it waits or ends. The caller is inside the run's queue. */
export function launch(fiber: Fiber, plan: Plan, value: unknown): void {
  const stored = fiber.record === undefined ? undefined : fiber.record.open(plan);
  if (stored !== undefined) return resume(fiber, plan, stored);
  arrive(fiber, plan.first, value);
  proceed(fiber, plan.first, value);
}

function arrive(fiber: Fiber, site: Site, value: unknown): void {
  const { run } = fiber;
  const tally = run.tallies[site.id];
  const isWatched = ++tally.arrived > tally.nextWatched && run.watcher.beginFlow(fiber, site, value);
  fiber.instrumented = isWatched || fiber.record !== undefined;
}

function resume(fiber: Fiber, plan: Plan, stored: StoredFlow): void {
  fiber.site = plan.first;
  fiber.input = stored.input;
  if (stored.item !== undefined) fiber.item = stored.item;
  if (fiber.cancelled) return retire(fiber);
  if (stored.state === "no result") return endWithNoResult(fiber);
  if (stored.state === "failed") {
    // Failures that nothing handles were forgotten when the journal was opened.
    if (!fiber.frame.catches) fiber.run.reportFailure(stored.error, stored.item, false);
    return fiber.frame.onFailure(fiber, stored.error);
  }
  arrive(fiber, stored.site, stored.state === "running" ? stored.value : stored.item);
  if (stored.state === "running") proceed(fiber, stored.site, stored.value);
  else fail(fiber, stored.site, stored.error);
}

/** As `advance`, for a caller that is inside the run's queue. */
function proceed(fiber: Fiber, site: Site, value: unknown): void {
  if (fiber.cancelled !== undefined) return retire(fiber);
  const { run } = fiber;
  while (site.plain && !fiber.instrumented) {
    value = run.runners[site.id]!(fiber, value);
    if (value === SUSPENDED) return;
    site = fiber.site;
  }
  fiber.site = site;
  if (site.kind !== "end") return run.enter(fiber, site, value);
  if (fiber.instrumented) {
    fiber.record?.end(site, "done");
    if (fiber.trace !== undefined) run.watcher.endFlow(fiber, "done", value);
  }
  if (fiber.subflow === undefined) fiber.frame.onResult(fiber, value);
  else run.leaveSubflow(fiber, fiber.subflow, value);
}

/** Ends the flow with no result. */
export function drop(fiber: Fiber, site: Site): void {
  if (fiber.cancelled !== undefined) return retire(fiber);
  fiber.site = site;
  countDrop(fiber);
  endWithNoResult(fiber);
}

/** The parent of a subflow with no result has none either. */
function endWithNoResult(fiber: Fiber): void {
  while (fiber.subflow !== undefined) {
    fiber.subflow.leave();
    countDrop(fiber);
  }
  fiber.frame.onNoResult(fiber);
}

function countDrop(fiber: Fiber): void {
  fiber.run.tallies[fiber.site.id].filtered++;
  fiber.record?.end(fiber.site, "filtered");
  if (fiber.trace !== undefined) fiber.run.watcher.endFlow(fiber, "filtered");
}

/** Ends a cancelled flow. */
export function retire(fiber: Fiber): void {
  fiber.leaveStep();
  for (;;) {
    if (fiber.trace !== undefined) fiber.run.watcher.endFlow(fiber, "cancelled");
    if (fiber.subflow === undefined) break;
    fiber.subflow.leave();
  }
  fiber.frame.onRetired(fiber);
}

/** Fails the flow with something that was thrown at `site`, which had been given `input`. */
export function failWith(
  fiber: Fiber,
  site: Site,
  thrown: unknown,
  input: unknown,
  attempts = 0,
  code?: FlowErrorCode,
  hasChangedState = false,
): void {
  if (fiber.cancelled && isEchoOfAbort(thrown)) return retire(fiber);
  const error = failureAt(site, thrown, code, attempts);
  const recovery = recoveryFor(fiber, site, error);
  const handled = recovery !== undefined || (!isFatal(error) && mayBeHandledAbove(fiber));
  fiber.run.reportFailure(error, input, handled);
  if (handled && hasChangedState) fiber.record?.saveFailing(site, error);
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
  const { tallies, watcher } = fiber.run;
  while (!fiber.cancelled) {
    tallies[site.id].failed++;
    fiber.record?.end(site, "failed");
    if (recovery) {
      fiber.record?.saveRecovery(recovery, error);
      tallies[recovery.id].arrived++;
      return advance(fiber, recovery, error);
    }
    fiber.site = site;
    if (fiber.trace !== undefined) watcher.endFlow(fiber, "failed", error);
    if (fiber.subflow === undefined) {
      if (!fiber.frame.owner) fiber.record?.forgetFailing();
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
