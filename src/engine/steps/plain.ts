/** The fast path: steps with no policy, in a flow that nothing journals or times. */
import { performance } from "node:perf_hooks";
import type { Site, StepSite } from "../../flow/program.js";
import { isThenable } from "../../support/thenable.js";
import { advance, drop, failWith, postpone, proceed, retire } from "../advance.js";
import { callStep, StepContext } from "../context.js";
import type { Fiber } from "../fiber.js";
import { DROPPED, outcomeOf } from "../outcome.js";
import { pace } from "../pace.js";
import { fuse, type Fused } from "./fuse.js";

/** Returned in place of a value when the flow waits, has ended or has failed. */
export const SUSPENDED = Symbol("suspended");

/** Generating code costs about as much as this many unfused calls save. */
const VISITS_BEFORE_FUSING = 500;
/** If they take longer than this, fusing would save nothing that shows, and could cost: see `callStep`. */
const MAX_MS_TO_FUSE = 25;

/** Runs the step at `site`. Unless suspended, returns the value, with `fiber.site` at the next site. */
export function runPlain(fiber: Fiber, site: StepSite, input: unknown): unknown {
  if (site.visits++ % VISITS_BEFORE_FUSING === 0 && isVisitedOften(site)) {
    site.fused = fuse(site, { StepContext, SUSPENDED, outcomeOf, suspend, makeContinuations, filterOut, threw });
    if (site.fused) return site.fused(fiber as never, input);
  }
  fiber.site = site;
  let value;
  try {
    const result = callStep(site, input, new StepContext(fiber.contextOwner, site, fiber.index, 1));
    site.waits = isThenable(result);
    if (site.waits || fiber.cancelled !== undefined) return suspend(fiber, site, input, result);
    value = outcomeOf(site, input, result);
  } catch (thrown) {
    return threw(fiber, site, input, thrown);
  }
  if (value === DROPPED) return filterOut(fiber, site);
  fiber.site = site.next;
  if (!site.next.plain || pace.allowsMore()) return value;
  postpone(fiber, site.next, value);
  return SUSPENDED;
}

function isVisitedOften(site: Site): boolean {
  const since = site.countingSince;
  site.countingSince = performance.now();
  return site.countingSince - since < MAX_MS_TO_FUSE;
}

function suspend(fiber: Fiber, site: Site, input: unknown, pending: unknown): symbol {
  fiber.site = site;
  fiber.value = input;
  if (fiber.onFulfilled === undefined) makeContinuations(fiber);
  // Promise.resolve passes a promise through, and tames a thenable that calls back at once or twice.
  void Promise.resolve(pending).then(fiber.onFulfilled, fiber.onRejected);
  return SUSPENDED;
}

function makeContinuations(fiber: Fiber): void {
  const onFulfilled = (result: unknown): void => {
    const { site } = fiber;
    if (!site.passesResult) return applyResult(fiber, site, result);
    const fused = site.next.fused as Fused | undefined;
    if (fused === undefined || fiber.cancelled !== undefined || !pace.enter()) return advance(fiber, site.next, result);
    // What `advance` would do, without its calls: they are much of the cost of a step that waits.
    const value = fused(fiber, result);
    if (value !== SUSPENDED) proceed(fiber, fiber.site, value);
    pace.leave();
  };
  const onRejected = (thrown: unknown): void => void threw(fiber, fiber.site, fiber.value, thrown);
  fiber.onFulfilled = onFulfilled;
  fiber.onRejected = onRejected;
}

function applyResult(fiber: Fiber, site: Site, result: unknown): void {
  if (fiber.cancelled) return retire(fiber);
  let value;
  try {
    value = outcomeOf(site, fiber.value, result);
  } catch (thrown) {
    return void threw(fiber, site, fiber.value, thrown);
  }
  if (value === DROPPED) drop(fiber, site);
  else advance(fiber, site.next, value);
}

function filterOut(fiber: Fiber, site: Site): symbol {
  drop(fiber, site);
  return SUSPENDED;
}

function threw(fiber: Fiber, site: Site, input: unknown, thrown: unknown): symbol {
  failWith(fiber, site, thrown, input, 1);
  return SUSPENDED;
}
