import { retire } from "./advance.js";
import type { Fiber } from "./fiber.js";
import type { Frame } from "./frame.js";
import { pace } from "./pace.js";
import { leaveSeat } from "./seats.js";
import type { Stop } from "./stop.js";

/** Stops a frame and everything beneath it. All are marked before any user code, such as an abort listener, can run. */
export function cancelTree(top: Frame, stop: Stop): void {
  const { tallies } = top.run;
  const frames = [top];
  const stopped: Frame[] = [];
  const fibers: Fiber[] = [];
  for (const frame of frames) {
    const earlier = frame.stop;
    frame.stop = stop;
    if (!earlier) stopped.push(frame);
    // A frame that was failing already hands its errors over, since its owner will no longer pass them on.
    else if (earlier !== frame.owner?.frame.stop) for (const error of earlier.errors.splice(0)) stop.note(error);
    for (const fiber of frame.fibers) {
      const fresh = fiber.cancelled === undefined;
      fiber.cancelled = stop;
      if (fiber.status === "idle") continue;
      if (fresh) fibers.push(fiber);
      if (fiber.inner) frames.push(fiber.inner);
    }
  }
  const paused = fibers.filter(({ status }) => status !== "running" && status !== "worker" && status !== "children");
  for (const fiber of fibers) {
    tallies[fiber.site.id].cancelled++;
    for (let child = fiber.subflow; child; child = child.outer) tallies[child.site.id].cancelled++;
    leaveSeat(fiber);
  }
  pace.hold(() => {
    for (const fiber of fibers) {
      for (let child = fiber.subflow; child; child = child.outer) child.controller?.abort(stop.reason);
      fiber.controller?.abort(stop.reason);
      fiber.errand?.interrupt(stop, fiber);
    }
    for (const frame of stopped) {
      frame.controller?.abort(stop.reason);
      frame.onStop();
    }
    for (const fiber of paused) retire(fiber);
    for (const frame of stopped) frame.settle();
  });
}
