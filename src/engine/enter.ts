import { copy } from "../codec/copy.js";
import type { Site } from "../flow/program.js";
import { enterDispatch } from "./arrows/dispatch.js";
import { Fork } from "./arrows/fork.js";
import { Gather } from "./arrows/gather.js";
import { GraphJoin } from "./arrows/graph-join.js";
import { enterInput } from "./arrows/input.js";
import { Join } from "./arrows/join.js";
import { enterSingle } from "./arrows/single.js";
import { enterWait } from "./arrows/wait.js";
import { failWith, postpone } from "./core/advance.js";
import type { Fiber } from "./core/fiber.js";
import { PartJoin } from "./parts/part-join.js";
import { travelOf } from "./parts/travel.js";

/** Takes a flow through any site that is not a step. */
export function enterArrow(fiber: Fiber, site: Site, value: unknown): void {
  const { kind } = site;
  if (kind === "input") return enterInput(fiber, site, value);
  if (kind === "dispatch" || kind === "mapDispatch") return enterDispatch(fiber, site, value);
  if (kind === "sleep" || kind === "waitFor") return enterWait(fiber, site, value);
  const { queue } = fiber.run;
  if (!queue.enter()) return postpone(fiber, site, value);
  try {
    enterChildren(fiber, site, value);
  } finally {
    queue.leave();
  }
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
  switch (site.kind) {
    case "mapJoin":
    case "collect":
      return joinAt(fiber, site).begin(given);
    case "forkJoin":
      return new Fork(fiber, site).begin(given);
    case "gather":
      return new Gather(fiber, site).begin(given);
    case "graphJoin":
      return new GraphJoin(fiber, site).begin(given);
    default:
      return enterSingle(fiber, site, value, given);
  }
}

function joinAt(fiber: Fiber, site: Site): Join {
  const record = fiber.record?.joinAt(site);
  const mayTravel = site.arrow.options.offload === true || fiber.run.remote !== undefined;
  return (mayTravel && travelOf(site)) || record?.hasParts
    ? new PartJoin(fiber, site, record)
    : new Join(fiber, site, record);
}
