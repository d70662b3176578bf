/** The way into and out of a step that has a policy, or that is journalled, timed or traced. */
import type { Site, StepSite } from "../../flow/program.js";
import { advance, drop, failWith, retire } from "../advance.js";
import type { Fiber } from "../fiber.js";
import { DROPPED } from "../outcome.js";
import { unpark, unparkLater } from "../seats.js";

/** Has the journal store a step's outcome. Throws if the codec refuses it. */
export function record(fiber: Fiber, step: StepSite, value: unknown): void {
  if (fiber.entry === undefined || step.behaviour.options.pure) return;
  if (value === DROPPED) fiber.entry.saveNoResult();
  else fiber.entry.save(step.next, value);
}

export function leaveStep(fiber: Fiber, step: Site, value: unknown): void {
  fiber.errand = undefined;
  if (fiber.cancelled !== undefined) return retire(fiber);
  if (!unpark(fiber)) {
    fiber.site = value === DROPPED ? step : step.next;
    return unparkLater(fiber, () => leaveStep(fiber, step, value));
  }
  fiber.status = "running";
  if (value === DROPPED) drop(fiber, step);
  else advance(fiber, step.next, value);
}

export function failStep(fiber: Fiber, step: Site, thrown: unknown, input: unknown, attempts: number): void {
  fiber.errand = undefined;
  if (!unpark(fiber)) return unparkLater(fiber, () => failStep(fiber, step, thrown, input, attempts));
  fiber.status = "running";
  failWith(fiber, step, thrown, input, attempts);
}
