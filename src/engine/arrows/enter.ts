import { copy } from "../../codec/copy.js";
import type { Site, StepSite } from "../../flow/program.js";
import { failWith, postpone } from "../advance.js";
import type { Fiber } from "../fiber.js";
import { pace } from "../pace.js";
import { Call } from "../steps/call.js";
import { enterDispatch } from "./dispatch.js";
import { Fork } from "./fork.js";
import { Gather } from "./gather.js";
import { GraphJoin } from "./graph-join.js";
import { enterInput } from "./input.js";
import { Join } from "./join.js";
import { enterSingle } from "./single.js";

const FRAMES = {
  forkJoin: Fork,
  mapJoin: Join,
  collect: Join,
  graphJoin: GraphJoin,
  gather: Gather,
};

/** Takes a flow through any site that the fast path does not handle. */
export function enter(fiber: Fiber, site: Site, value: unknown): void {
  const { kind } = site;
  if (kind === "step") return enterStep(fiber, site as StepSite, value);
  if (kind === "input") return enterInput(fiber, site, value);
  if (kind === "dispatch" || kind === "mapDispatch") return enterDispatch(fiber, site, value);
  if (!pace.enter()) return postpone(fiber, site, value);
  enterChildren(fiber, site, value);
  pace.leave();
}

function enterChildren(fiber: Fiber, site: Site, value: unknown): void {
  // With `as` the value goes two ways: into the children, and on past them.
  fiber.value = value;
  let given = value;
  try {
    if (site.as !== undefined && !site.arrow.options.share) given = copy(value);
  } catch (thrown) {
    return failWith(fiber, site, thrown, value);
  }
  const { kind } = site;
  if (kind === "call" || kind === "branch" || kind === "loop" || kind === "recover")
    enterSingle(fiber, site, value, given);
  else new FRAMES[kind as keyof typeof FRAMES](fiber, site).begin(given);
}

function enterStep(fiber: Fiber, site: StepSite, value: unknown): void {
  const { entry, run } = fiber;
  const station = run.stationOf(site);
  // Of the steps that travel to a worker together, only the last can have effects.
  if (entry?.isUncommitted && !(station.offloads ? run.companionsOf(site).at(-1)! : site).behaviour.options.pure) {
    return run.journal!.afterCommit(fiber.pause("commit", () => enterStep(fiber, site, value)));
  }
  if (station.batcher) {
    fiber.value = value;
    return station.batcher.add(fiber, site);
  }
  const retry = entry?.storedRetry(site);
  new Call(fiber, site, station, value).begin(retry?.attempts, retry?.delayMs);
}
