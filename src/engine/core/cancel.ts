import { stopParking } from "./admission.js";
import { retire } from "./advance.js";
import type { Cancellation } from "./cancellation.js";
import type { Fiber } from "./fiber.js";
import type { Frame } from "./frame.js";

/** Stops a frame and everything beneath it. All are marked before any user code, such as an abort listener, can run. */
export function cancelTree(top: Frame, cancellation: Cancellation): void {
  const frames = [top];
  const stopped: Frame[] = [];
  const fibers: Fiber[] = [];
  for (const frame of frames) {
    const earlier = frame.cancellation;
    frame.cancellation = cancellation;
    if (!earlier) stopped.push(frame);
    // A frame that was failing already hands its errors over, since its owner will no longer pass them on.
    else if (earlier !== frame.owner?.frame.cancellation) {
      for (const error of earlier.errors.splice(0)) cancellation.note(error);
    }
    for (const fiber of frame.fibers) {
      const fresh = fiber.cancelled === undefined;
      fiber.cancelled = cancellation;
      if (fiber.status === "idle") continue;
      if (fresh) fibers.push(fiber);
      if (fiber.inner) frames.push(fiber.inner);
    }
  }
  const paused = fibers.filter(({ status }) => status !== "running" && status !== "worker" && status !== "children");
  const { tallies, queue } = top.run;
  queue.runNow(() => {
    for (const fiber of fibers) {
      if (fiber.status !== "ended") tallies[fiber.site.id].cancelled++;
      for (let child = fiber.subflow; child; child = child.outer) tallies[child.site.id].cancelled++;
      stopParking(fiber);
    }
    for (const fiber of fibers) interrupt(fiber, cancellation);
    for (const frame of stopped) {
      frame.controller?.abort(cancellation.reason);
      frame.onStop();
    }
    for (const fiber of paused) retire(fiber);
    for (const frame of stopped) frame.settle();
  });
}

/** Tells a flow that has been marked as cancelled. */
export function interrupt(fiber: Fiber, cancellation: Cancellation): void {
  for (let child = fiber.subflow; child; child = child.outer) child.controller?.abort(cancellation.reason);
  fiber.controller?.abort(cancellation.reason);
  fiber.activity?.interrupt(cancellation, fiber);
}
