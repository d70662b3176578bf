/** Moves a flow from site to site, and ends it. Whoever calls one of these must not touch the fiber afterwards. */
import type { FlowError, FlowErrorCode } from "../../errors/flow-error.js";
import type { Plan, Site } from "../../flow/program.js";
import { notAwaitable } from "../../support/thenable.js";
import { isEchoOfAbort } from "./cancellation.js";
import { failureAt, isFatal } from "./failures.js";
import type { Fiber } from "./fiber.js";
import { DROPPED } from "./outcome.js";
import type { StoredFlow } from "./recorder.js";
import { SUSPENDED } from "./run.js";

export function advance(fiber: Fiber, site: Site, value: unknown): void {
  const { queue } = fiber.run;
  // Results that waited for a turn would pile up, and outlive the young generation, which multiplies their cost in memory.
  if (!queue.enter(site.next === site && fiber.subflow === undefined)) return postpone(fiber, site, value);
  try {
    report(fiber, proceed(fiber, site, value));
  } catch (thrown) {
    queue.onCrash(thrown);
  } finally {
    queue.leave();
  }
}

export function postpone(fiber: Fiber, site: Site, value: unknown): void {
  fiber.site = site;
  awaitTurn(fiber, () => report(fiber, proceed(fiber, site, value)));
}

export function awaitTurn(fiber: Fiber, resume: () => void): void {
  if (fiber.cancelled) retire(fiber);
  else fiber.run.queue.defer(fiber.pause("turn", resume));
}

/** Runs a new flow until it waits or ends. The caller is inside the run's queue. */
export function launch(fiber: Fiber, plan: Plan, value: unknown): void {
  report(fiber, begin(fiber, plan, value));
}

/**
 * As `launch`, but if plain steps take the flow to its end, the caller gets its result or `DROPPED`, and must tell the
 * frame. Otherwise this gives `SUSPENDED`, and the frame hears of the end, perhaps before this returns.
 */
export function begin(fiber: Fiber, plan: Plan, value: unknown): unknown {
  if (fiber.record !== undefined && resumes(fiber, plan)) return SUSPENDED;
  arrive(fiber, plan.first, value);
  return proceed(fiber, plan.first, value);
}

export function report(fiber: Fiber, outcome: unknown): void {
  if (outcome === SUSPENDED) return;
  if (outcome === DROPPED) fiber.frame.onNoResult(fiber);
  else fiber.frame.onResult(fiber, outcome);
}

function arrive(fiber: Fiber, site: Site, value: unknown): void {
  const { run } = fiber;
  const tally = run.tallies[site.id];
  fiber.instrumented =
    (++tally.arrived > tally.nextWatched && run.watcher.beginFlow(fiber, site, value)) || fiber.record !== undefined;
}

function resumes(fiber: Fiber, plan: Plan): boolean {
  const stored = fiber.record!.open(plan);
  if (stored !== undefined) resume(fiber, plan, stored);
  return stored !== undefined;
}

function resume(fiber: Fiber, plan: Plan, stored: StoredFlow): void {
  fiber.site = plan.first;
  fiber.input = stored.input;
  if (stored.item !== undefined) fiber.item = stored.item;
  if (fiber.cancelled) return retire(fiber);
  if (stored.state === "no result") return report(fiber, endWithNoResult(fiber));
  if (stored.state === "failed") {
    // Failures that nothing handles were forgotten when the journal was opened.
    if (!fiber.frame.catches) fiber.run.reportFailure(stored.error, stored.item, false);
    return fiber.frame.onFailure(fiber, stored.error);
  }
  arrive(fiber, stored.site, stored.state === "running" ? stored.value : stored.item);
  if (stored.state === "running") report(fiber, proceed(fiber, stored.site, stored.value));
  else fail(fiber, stored.site, stored.error);
}

/** Takes the flow through plain steps for as long as they need no waiting. It returns what `begin` does. */
function proceed(fiber: Fiber, site: Site, value: unknown): unknown {
  if (fiber.cancelled !== undefined) {
    retire(fiber);
    return SUSPENDED;
  }
  if (fiber.instrumented === true || site.plain === false) return pass(fiber, site, value);
  do {
    value = fiber.run.runners[site.id]!(fiber, value);
    if (value === SUSPENDED) return value;
    if (value === DROPPED) return filterOut(fiber);
    site = fiber.site;
  } while (site.plain === true);
  return site.next === site && fiber.subflow === undefined ? value : pass(fiber, site, value);
}

/** Takes the flow through a site that needs more than a bare call. */
function pass(fiber: Fiber, site: Site, value: unknown): unknown {
  const { run } = fiber;
  fiber.site = site;
  if (site.kind !== "end") {
    run.enter(fiber, site, value);
    return SUSPENDED;
  }
  fiber.record?.end(site, "done");
  if (fiber.trace !== undefined) run.watcher.endFlow(fiber, "done", value);
  if (fiber.subflow === undefined) return value;
  run.leaveSubflow(fiber, fiber.subflow, value);
  return SUSPENDED;
}

/** Ends the flow with no result. */
export function drop(fiber: Fiber, site: Site): void {
  if (fiber.cancelled !== undefined) return retire(fiber);
  fiber.site = site;
  report(fiber, filterOut(fiber));
}

function filterOut(fiber: Fiber): typeof DROPPED {
  countDrop(fiber);
  return endWithNoResult(fiber);
}

/** The parent of a subflow with no result has none either. */
function endWithNoResult(fiber: Fiber): typeof DROPPED {
  while (fiber.subflow !== undefined) {
    fiber.subflow.leave();
    countDrop(fiber);
  }
  return DROPPED;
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
