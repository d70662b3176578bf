/** Steps with no policy, in a flow that nothing journals or times: a bare call, and no more. */
import { performance } from "node:perf_hooks";
import type { Program, Site, StepSite } from "../../flow/program.js";
import { isThenable } from "../../support/thenable.js";
import { advance, drop, failWith, postpone, retire } from "../core/advance.js";
import { callStep, StepContext } from "../core/context.js";
import type { Fiber } from "../core/fiber.js";
import { DROPPED, outcomeOf } from "../core/outcome.js";
import { SUSPENDED, type StepRunner } from "../core/run.js";
import { fuse } from "./fuse.js";

/** Generating code costs about as much as this many unfused calls save. */
const VISITS_BEFORE_FUSING = 500;
/** If they take longer than this, fusing would save nothing that shows, and could cost: see `callStep`. */
const MAX_MS_TO_FUSE = 25;
/** Beyond this V8 stops inlining, and a run of slow steps would hold the event loop too long. */
const MAX_FUSED_STEPS = 16;

/** Kept for each program, so that a run gains from what earlier ones have learnt. */
const tables = { inPlace: new WeakMap<Program, RunnerTable>(), withWorkers: new WeakMap<Program, RunnerTable>() };

export function runnersOf(program: Program, hasWorkers: boolean): readonly (StepRunner | undefined)[] {
  const known = hasWorkers ? tables.withWorkers : tables.inPlace;
  if (!known.has(program)) known.set(program, new RunnerTable(program, hasWorkers));
  return known.get(program)!.runners;
}

/** A runner for each plain step. One that is called often replaces itself with a fused one. */
class RunnerTable {
  readonly runners: (StepRunner | undefined)[];
  /** Whether each step's last result was a thenable. */
  private readonly waits: boolean[] = [];

  constructor(
    { sites }: Program,
    private readonly hasWorkers: boolean,
  ) {
    this.runners = sites.map((site) => {
      if (this.runsHere(site)) return this.runnerOf(site as StepSite);
      return site.plain ? handOver.bind(undefined, site) : undefined;
    });
  }

  private runsHere(site: Site): boolean {
    return site.plain && !(site.offloaded && this.hasWorkers);
  }

  private runnerOf(site: StepSite): StepRunner {
    let visits = 0;
    let countingSince = -Infinity;
    return (fiber, input) => {
      if (visits++ % VISITS_BEFORE_FUSING === 0) {
        const since = countingSince;
        countingSince = performance.now();
        if (countingSince - since < MAX_MS_TO_FUSE) this.fuseFrom(site);
      }
      return this.runStep(fiber, site, input);
    };
  }

  private runStep(fiber: Fiber, site: StepSite, input: unknown): unknown {
    fiber.site = site;
    let value;
    try {
      const result = callStep(site, input, new StepContext(fiber.contextOwner, site, fiber.index, 1));
      const waits = (this.waits[site.id] = isThenable(result));
      if (waits || fiber.cancelled !== undefined) return suspend(fiber, site, input, result);
      value = outcomeOf(site, input, result);
    } catch (thrown) {
      return threw(fiber, site, input, thrown);
    }
    if (value === DROPPED) return value;
    fiber.site = site.next;
    if (!site.next.plain || fiber.run.queue.allowsMore()) return value;
    postpone(fiber, site.next, value);
    return SUSPENDED;
  }

  private fuseFrom(first: Site): void {
    const steps = [first];
    let last = first;
    while (!this.waits[last.id] && this.runsHere(last.next) && steps.length < MAX_FUSED_STEPS)
      steps.push((last = last.next));
    const helpers = { StepContext, SUSPENDED, DROPPED, outcomeOf, suspend, makeContinuations, threw };
    this.runners[first.id] = fuse(steps, this.waits[last.id], helpers) ?? this.runners[first.id];
  }
}

function handOver(site: Site, fiber: Fiber, value: unknown): symbol {
  fiber.site = site;
  fiber.run.enter(fiber, site, value);
  return SUSPENDED;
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
  const { queue } = fiber.run;
  const onFulfilled = (result: unknown): void => {
    const { site } = fiber;
    if (site.passesResult === true) advance(fiber, site.next, result);
    else applyResult(fiber, site, result);
  };
  const onRejected = (thrown: unknown): void => queue.runNow(() => threw(fiber, fiber.site, fiber.value, thrown));
  fiber.onFulfilled = onFulfilled;
  fiber.onRejected = onRejected;
}

function applyResult(fiber: Fiber, site: Site, result: unknown): void {
  const { queue } = fiber.run;
  let value;
  try {
    value = outcomeOf(site, fiber.value, result);
  } catch (thrown) {
    return queue.runNow(() => (fiber.cancelled ? retire(fiber) : threw(fiber, site, fiber.value, thrown)));
  }
  if (value === DROPPED) queue.runNow(() => drop(fiber, site));
  else advance(fiber, site.next, value);
}

function threw(fiber: Fiber, site: Site, input: unknown, thrown: unknown): symbol {
  failWith(fiber, site, thrown, input, 1);
  return SUSPENDED;
}
