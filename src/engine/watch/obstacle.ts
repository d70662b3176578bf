import { formatCount, formatDuration } from "../../support/text.js";
import type { Fiber } from "../core/fiber.js";
import { Batch } from "../steps/batch.js";
import { Call } from "../steps/call.js";

/** For a flow that waits for a limit: which one binds, its value, and what to change. */
export function obstacleOf({ activity }: Fiber): string | undefined {
  const call = activity instanceof Batch ? activity.fiber.activity : activity;
  if (!(call instanceof Call)) return undefined;
  const obstacle = call.clearance?.obstacle();
  if (obstacle === undefined) return undefined;
  if (obstacle === "concurrency") return `Its concurrency of ${call.node.concurrency} sets the pace. Raise that`;
  if (obstacle === "state") {
    const advice = call.site.behaviour.options.key ? " for each key. Use a finer key" : ". Give it a key";
    return `A stateful node takes one call at a time${advice}, or move slow work to another step`;
  }
  const { concurrency, rate } = obstacle.limit.numbers;
  const each = obstacle.limit.keyed ? " for each key" : "";
  if (obstacle.quota!.isPaused()) return "An error's retryAfterMs has paused its limiter. A lower rate may avoid that";
  if (rate && !obstacle.quota!.isFull(obstacle.cost)) {
    const value = `${formatCount(rate.count)} in ${formatDuration(rate.perMs)}${each}`;
    return `Its limiter's rate of ${value} sets the pace. Raise rate.count, if the service allows`;
  }
  return `Its limiter's concurrency of ${concurrency}${each} sets the pace. Raise that, if the service allows`;
}
