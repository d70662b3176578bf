import { performance } from "node:perf_hooks";
import type { Site } from "../../flow/program.js";
import type { Fiber } from "../core/fiber.js";
import { DROPPED } from "../core/outcome.js";
import { Batch } from "../steps/batch.js";
import type { Tap, Visit, VisitEnd, VisitListener } from "./tap.js";

/** A visit, or a batch of them, that some tap wants to see the end of. */
export interface Tapped {
  readonly visit?: Visit;
  end(outcome: VisitEnd["outcome"], value: unknown, site?: Site): void;
}

/** All the taps of a run. */
export class Taps {
  seeAll = false;
  private taps: readonly Tap[] = [];

  get areOn(): boolean {
    return this.taps.length > 0;
  }

  add(tap: Tap): () => void {
    this.taps = [...this.taps, tap];
    this.seeAll ||= tap.seesAll;
    return () => void (this.taps = this.taps.filter((other) => other !== tap));
  }

  beginFlow(site: Site, input: unknown, parent: Tapped | undefined): Tapped | undefined {
    if (!this.areOn) return undefined;
    return this.begin({ kind: "flow", site, through: site, parent: parent?.visit, attempt: 0, input });
  }

  beginStep(steps: readonly Site[], input: unknown, attempt: number, flow: Tapped | undefined): Tapped | undefined {
    return this.begin({ kind: "step", site: steps[0], through: steps.at(-1)!, parent: flow?.visit, attempt, input });
  }

  /** A call of a `batched` node is a visit for each of its members. */
  beginAttempt(
    fiber: Fiber,
    steps: readonly Site[],
    input: unknown,
    attempt: number,
    flowOf: (fiber: Fiber) => Tapped | undefined,
  ): Tapped | undefined {
    if (!(fiber.frame instanceof Batch)) return this.beginStep(steps, input, attempt, flowOf(fiber));
    const members = fiber.frame.members.map((each) => this.beginStep([each.site], each.value, attempt, flowOf(each)));
    return {
      end(outcome, value) {
        members.forEach((member, n) => {
          const own: unknown = outcome === "done" && Array.isArray(value) ? value[n] : value;
          member?.end(own instanceof Error ? "failed" : outcome, own);
        });
      },
    };
  }

  private begin(visit: Visit): Tapped | undefined {
    const listeners: VisitListener[] = [];
    for (const tap of this.taps) {
      const listener = tap.begin(visit);
      if (listener) listeners.push(listener);
    }
    if (listeners.length === 0) return undefined;
    const startMs = performance.now();
    return {
      visit,
      end(outcome, value, site = visit.through) {
        const ms = performance.now() - startMs;
        const end: VisitEnd =
          value === DROPPED ? { outcome: "filtered", value: undefined, site, ms } : { outcome, value, site, ms };
        for (const listener of listeners) listener(end);
      },
    };
  }
}
