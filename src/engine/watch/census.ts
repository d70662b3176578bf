import type { Site } from "../../flow/program.js";
import type { SourceProgress } from "../../flow/source.js";
import { FanOut } from "../arrows/fan-out.js";
import { Join } from "../arrows/join.js";
import type { Execution } from "../execution.js";
import type { Fiber, FiberStatus } from "../fiber.js";
import { Batch } from "../steps/batch.js";
import type { WaitReason } from "./stats.js";

/** Who is at one site now. */
export class Presence {
  /** Flows whose position this is. */
  present = 0;
  running = 0;
  waitingFor: Partial<Record<WaitReason, number>> = {};
  progress: SourceProgress | undefined = undefined;
  /** Seats that stand empty because of a join's source, collector or order: how much the join loses by it. */
  idleSeats: Partial<Record<WaitReason, number>> = {};

  wait(reason: WaitReason, count: number): void {
    if (count > 0) this.waitingFor[reason] = (this.waitingFor[reason] ?? 0) + count;
  }
}

/** Walks the tree of a run, at a cost that follows the flows in flight. */
export function takeCensus(run: Execution): Map<Site, Presence> {
  const census = new Map<Site, Presence>();
  const at = (site: Site): Presence => census.get(site) ?? census.set(site, new Presence()).get(site)!;
  for (const frame of run.frames()) {
    if (frame instanceof FanOut && !frame.stop) countFanOut(frame, at);
    for (const fiber of frame.fibers) {
      if (fiber.status === "idle" || fiber.cancelled) continue;
      const here = at(fiber.site);
      const status = statusOf(fiber);
      here.present++;
      if (status === "running" || status === "children" || status === "turn" || status === "idle") here.running++;
      else here.wait(status, 1);
      for (let child = fiber.subflow; child; child = child.outer) {
        const caller = at(child.site);
        caller.present++;
        caller.running++;
      }
    }
  }
  return census;
}

function statusOf({ status, errand, idling }: Fiber): FiberStatus | "service" {
  if (status === "running" && idling > 0) return "service";
  return errand instanceof Batch ? errand.status : status;
}

function countFanOut(frame: FanOut, at: (site: Site) => Presence): void {
  for (const [plan, waiting] of frame.backlogs()) at(plan.first).wait("seat", waiting);
  const here = at(frame.site);
  here.wait("earlier item", frame.outOfTurn);
  here.wait("collector", frame.uncollected);
  here.progress ??= progressOf(frame);
  const idle = Math.max(Math.min(frame.width, 1024) - frame.live, 0);
  const reason = reasonForIdleSeats(frame);
  if (reason) here.idleSeats[reason] = (here.idleSeats[reason] ?? 0) + idle;
}

/** A source tells what has been read. Of that, the items in flight are not done, and those that are early are. */
function progressOf(frame: FanOut): SourceProgress | undefined {
  const progress = frame.progress();
  if (!progress || !(frame instanceof Join)) return progress;
  const { done, total } = progress;
  if (!frame.hasMore()) return { done: done + frame.outOfTurn, total };
  const { read } = frame.run.tallies[frame.site.id];
  return { done: read === 0 ? done : (done * Math.max(read - frame.live, 0)) / read, total };
}

function reasonForIdleSeats(frame: FanOut): WaitReason | undefined {
  if (frame.isPumping) return undefined;
  if (frame.uncollected > 0) return "collector";
  if (!frame.hasMore()) return undefined;
  if (frame.couldAdmit()) return "source";
  return frame.outOfTurn > 0 ? "earlier item" : undefined;
}
