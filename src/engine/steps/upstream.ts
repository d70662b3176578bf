import type { Behaviour } from "../../flow/node.js";
import type { Site } from "../../flow/program.js";
import type { Run } from "../core/run.js";
import type { Fiber } from "../core/fiber.js";
import { Frame } from "../core/frame.js";

const WAITS_LONG = new Set(["ended", "sleep", "signal", "equal call"]);

/** Knows whether any more flows can reach a `batched` node while those in its partial batch go on waiting. */
export class Upstream {
  /** The sites from which a flow, or a child of it, can come to the node. */
  private readonly leading = new Set<Site>();

  constructor(
    private readonly run: Run,
    private readonly behaviour: Behaviour,
  ) {
    for (const site of run.program.sites) if (site.behaviour === behaviour) this.leading.add(site);
    for (const site of this.leading) {
      const { sites, callers } = site.plan;
      for (const earlier of site === sites[0] ? callers : [sites[site.id - sites[0].id - 1]]) this.leading.add(earlier);
    }
  }

  canSendMore(): boolean {
    for (const frame of this.run.frames()) {
      if (frame.couldAdmit() && this.feedsNode(frame)) return true;
      if (frame.fibers.some((fiber) => this.mayLeadToNode(fiber))) return true;
    }
    return false;
  }

  private feedsNode(frame: Frame): boolean {
    // The run's own scope stands at no arrow, and may hold flows of any plan.
    return (
      frame.hasMore() && (frame.owner === undefined || frame.site.children.some(({ first }) => this.leading.has(first)))
    );
  }

  /** Whether the flow is getting on, and will reach the node or make room for one that does. */
  private mayLeadToNode(fiber: Fiber): boolean {
    const { status, site, activity } = fiber;
    if (status === "idle" || status === "children" || status === "backlog" || WAITS_LONG.has(status)) return false;
    const inPartialBatch = status === "batch" && !(activity instanceof Frame);
    if (inPartialBatch) return site.behaviour !== this.behaviour && this.leading.has(site.next);
    if (this.leading.has(status === "batch" ? site.next : site)) return true;
    for (let flow: Fiber | undefined = fiber; flow; flow = flow.frame.owner) {
      if (this.feedsNode(flow.frame) || (flow !== fiber && this.leading.has(flow.site.next))) return true;
      for (let child = flow.subflow; child; child = child.outer) {
        if (this.leading.has(child.site.kind === "loop" ? child.site : child.site.next)) return true;
      }
    }
    return false;
  }
}
