/** The way out of a step that has a policy, or that is journalled, timed or traced. */
import type { Site, StepSite } from "../../flow/program.js";
import { unpark, unparkLater } from "../core/admission.js";
import { advance, drop, failWith, retire } from "../core/advance.js";
import type { Fiber } from "../core/fiber.js";
import { DROPPED } from "../core/outcome.js";

/** Has the journal store a step's outcome. Throws if the codec refuses it. */
export function saveOutcome({ record }: Fiber, step: StepSite, value: unknown): void {
  if (record === undefined) return;
  if (value === DROPPED) record.end(step, "filtered");
  else if (!step.behaviour.options.pure) record.save(step.next, value);
}

export function leaveStep(fiber: Fiber, step: Site, value: unknown): void {
  fiber.activity = undefined;
  if (fiber.cancelled !== undefined) return retire(fiber);
  if (!unpark(fiber)) {
    fiber.site = value === DROPPED ? step : step.next;
    return unparkLater(fiber, () => leaveStep(fiber, step, value));
  }
  fiber.status = "running";
  if (value === DROPPED) drop(fiber, step);
  else advance(fiber, step.next, value);
}

/** A step's last failure. */
export interface StepFailure {
  readonly thrown: unknown;
  readonly input: unknown;
  readonly attempts: number;
  readonly hasChangedState?: boolean;
}

export function failStep(fiber: Fiber, step: Site, failure: StepFailure): void {
  fiber.activity = undefined;
  fiber.leaveStep();
  if (!unpark(fiber)) return unparkLater(fiber, () => failStep(fiber, step, failure));
  fiber.status = "running";
  failWith(fiber, step, failure.thrown, failure.input, failure.attempts, undefined, failure.hasChangedState);
}

/** Runs `resume` once a flow that may have been parked holds a share of its join's concurrency again. */
export function whenUnparked(fiber: Fiber, resume: () => void): void {
  if (unpark(fiber)) resume();
  else unparkLater(fiber, resume);
}
