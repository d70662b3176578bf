/** The arrows that have one child at a time, which runs as a {@link Subflow}: `call`, `branch`, `loop` and `recover`. */
import { copy } from "../../codec/copy.js";
import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { isCallback, type Recovery } from "../../flow/children.js";
import type { Site } from "../../flow/program.js";
import { isThenable } from "../../support/thenable.js";
import { advance, awaitTurn, failWith, launch, retire } from "../core/advance.js";
import { StepContext } from "../core/context.js";
import { failureAt } from "../core/failures.js";
import type { Fiber } from "../core/fiber.js";
import { outcomeOf } from "../core/outcome.js";
import { Subflow } from "../core/subflow.js";

/** `value` is the one that the parent keeps, and `given` the child's: a copy, if it goes both ways. */
export function enterSingle(fiber: Fiber, site: Site, value: unknown, given: unknown): void {
  if (site.kind === "call") return descend(fiber, site, value, 0, given);
  if (site.kind === "recover") return descend(fiber, site, value, 0, recoveryInput(fiber, site, given));
  // The child that an earlier process had started here settles the branch or the turn.
  const stored = fiber.record?.lastChildAt(site);
  if (site.kind === "loop" || stored !== undefined) return descend(fiber, site, value, stored ?? 0, given);
  const { select } = site.arrow;
  let choice;
  try {
    choice = select!(given, new StepContext(fiber.contextOwner, site, fiber.index, 1));
  } catch (thrown) {
    return failWith(fiber, site, thrown, value);
  }
  if (isThenable(choice))
    awaitAnswer(fiber, site, value, choice, takeBranch.bind(undefined, fiber, site, value, given));
  else takeBranch(fiber, site, value, given, choice);
}

/** The caller is inside the run's queue. */
function descend(fiber: Fiber, site: Site, value: unknown, turn: number, given: unknown): void {
  if (fiber.cancelled !== undefined) return retire(fiber);
  fiber.subflow = new Subflow(fiber, site, value, turn);
  fiber.record = fiber.record?.childAt(site, turn);
  fiber.trace = undefined;
  launch(fiber, site.children[site.kind === "branch" ? turn : 0], given);
}

function recoveryInput(fiber: Fiber, { arrow, recovery }: Site, error: unknown): unknown {
  // It is a copy already, so copying it again cannot throw.
  const input = recovery && !arrow.options.share ? copy(fiber.input) : fiber.input;
  return isCallback(arrow.children[0]) ? ({ error: error as FlowError, input } satisfies Recovery) : input;
}

function takeBranch(fiber: Fiber, site: Site, value: unknown, given: unknown, choice: unknown): void {
  const labels = site.arrow.labels!;
  const index = typeof choice === "object" || typeof choice === "symbol" ? -1 : labels.indexOf(`${choice as string}`);
  if (index >= 0) return descend(fiber, site, value, index, given);
  const problem = `there is no branch named ${preview(choice)}; there are ${labels.join(", ")}`;
  failWith(fiber, site, new RangeError(problem), value);
}

/** The child has given its result. */
export function leaveSingle(fiber: Fiber, child: Subflow, result: unknown): void {
  child.leave();
  const { site, value } = child;
  const { until } = site.arrow.options;
  if (until === undefined) return passOn(fiber, child, result);
  let done;
  try {
    done = until(result);
  } catch (thrown) {
    return failWith(fiber, site, thrown, value);
  }
  if (isThenable(done)) awaitAnswer(fiber, site, value, done, endTurn.bind(undefined, fiber, child, result));
  else endTurn(fiber, child, result, done);
}

function passOn(fiber: Fiber, { site, value }: Subflow, result: unknown): void {
  let next;
  try {
    next = site.as === undefined ? result : outcomeOf(site, value, result);
  } catch (thrown) {
    return failWith(fiber, site, thrown, value);
  }
  advance(fiber, site.next, next);
}

function endTurn(fiber: Fiber, last: Subflow, result: unknown, done: unknown): void {
  if (done) return passOn(fiber, last, result);
  const { queue } = fiber.run;
  if (!queue.enter()) return awaitTurn(fiber, nextTurn.bind(undefined, fiber, last, result));
  try {
    nextTurn(fiber, last, result);
  } finally {
    queue.leave();
  }
}

function nextTurn(fiber: Fiber, { site, value, turn }: Subflow, given: unknown): void {
  try {
    fiber.record?.saveTurn(site, turn + 1, given);
  } catch (thrown) {
    return failWith(fiber, site, thrown, value);
  }
  descend(fiber, site, value, turn + 1, given);
}

/** Waits for `select` or `until`. They have no effects, so a flow that is cancelled meanwhile ends at once. */
function awaitAnswer(
  fiber: Fiber,
  site: Site,
  value: unknown,
  pending: PromiseLike<unknown>,
  onAnswer: (answer: unknown) => void,
): void {
  let answer: unknown;
  const wake = fiber.pause("turn", () => onAnswer(answer));
  Promise.resolve(pending).then(
    (given) => {
      answer = given;
      wake();
    },
    (thrown) => {
      if (fiber.cancelled) return fiber.cancelled.note(failureAt(site, thrown));
      fiber.status = "running";
      fiber.run.queue.runNow(() => failWith(fiber, site, thrown, value));
    },
  );
  if (fiber.cancelled) retire(fiber);
}
