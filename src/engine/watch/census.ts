import type { Site } from "../../flow/program.js";
import type { Source, SourceProgress } from "../../flow/source.js";
import { Collecting } from "../arrows/collecting.js";
import { Join } from "../arrows/join.js";
import type { Run } from "../core/run.js";
import type { Fiber, FiberStatus } from "../core/fiber.js";
import { Batch } from "../steps/batch.js";
import type { WaitReason } from "./stats.js";

/** The flows at one site now. */
export class Presence {
  /** Flows whose position this is. */
  present = 0;
  running = 0;
  waitingFor: Partial<Record<WaitReason, number>> = {};
  progress: SourceProgress | undefined = undefined;
  /** How much of a join's concurrency is unused because of its source, its collector or its order. */
  idleSeats: Partial<Record<WaitReason, number>> = {};
  /** The first flow that waits for a limit. */
  limited: Fiber | undefined = undefined;
  /** A join's concurrency, if that keeps items from starting. */
  fullAt: number | undefined = undefined;
  source: Source<unknown> | undefined = undefined;

  wait(reason: WaitReason, count: number): void {
    if (count > 0) this.waitingFor[reason] = (this.waitingFor[reason] ?? 0) + count;
  }
}

/** Walks the tree of a run, at a cost that follows the flows in flight. */
export function takeCensus(run: Run): Map<Site, Presence> {
  const census = new Map<Site, Presence>();
  const at = (site: Site): Presence => census.get(site) ?? census.set(site, new Presence()).get(site)!;
  for (const frame of run.frames()) {
    if (frame instanceof Collecting && !frame.cancellation) countFanOut(frame, at);
    for (const fiber of frame.fibers) {
      if (fiber.status === "idle" || fiber.status === "ended" || fiber.cancelled) continue;
      const here = at(fiber.site);
      const status = statusOf(fiber);
      here.present++;
      if (status === "running" || status === "children" || status === "turn" || status === "idle" || status === "ended")
        here.running++;
      else here.wait(status, 1);
      if (status === "limit") here.limited ??= fiber;
      for (let child = fiber.subflow; child; child = child.outer) {
        const caller = at(child.site);
        caller.present++;
        caller.running++;
      }
    }
  }
  return census;
}

/** The outermost join that is running, and how far it has come. */
export function outermostProgress(run: Run): { site: Site; progress: SourceProgress } | undefined {
  for (const frame of run.frames()) {
    if (!(frame instanceof Collecting)) continue;
    const progress = frame.cancellation ? undefined : frame.progress();
    return progress && { site: frame.site, progress };
  }
  return undefined;
}

function statusOf({ status, activity, idling }: Fiber): FiberStatus | "service" {
  if (status === "running" && idling > 0) return "service";
  return activity instanceof Batch ? activity.status : status;
}

function countFanOut(frame: Collecting, at: (site: Site) => Presence): void {
  for (const [plan, waiting] of frame.backlogs()) at(plan.first).wait("seat", waiting);
  const here = at(frame.site);
  here.wait(frame.busy > 0 ? "collector" : "earlier item", frame.uncollected);
  here.progress ??= frame.progress();
  if (frame instanceof Join) here.source ??= frame.source;
  if (frame.hasMore() && frame.live - frame.uncollected >= frame.width) here.fullAt = frame.width;
  // Until its collectors are open, nobody knows whether a join has work for more than one seat.
  const idle = frame.areOpen ? Math.max(Math.min(frame.width, 1024) - frame.live + frame.uncollected, 0) : 1;
  const reason = reasonForIdleSeats(frame);
  if (reason) here.idleSeats[reason] = (here.idleSeats[reason] ?? 0) + idle;
}

function reasonForIdleSeats(frame: Collecting): WaitReason | undefined {
  if (frame.isPumping) return undefined;
  if (frame.busy > 0) return "collector";
  if (!frame.hasMore()) return undefined;
  if (frame.couldAdmit()) return "source";
  return frame.uncollected > 0 ? "earlier item" : undefined;
}
