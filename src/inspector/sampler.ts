import { describeValue, safeText } from "../engine/watch/failure-text.js";
import type { Tap, TappableRun, Visit, VisitListener } from "../engine/watch/tap.js";
import { messageOf } from "../errors/message.js";
import { SAMPLES_KEPT, type Sample } from "./protocol.js";

const MAX_TEXT = 1000;
/** After its first few, a node is sampled once in this time, or in so long for each node that a large flow has. */
const GAP_MS = { least: 1000, perNode: 10 };

/** Keeps a few recent inputs and results of each node, as text. An arrow's are those of its children. */
export class Sampler implements Tap {
  readonly seesAll = false;
  private readonly recent = new Map<number, Sample[]>();
  /** How many samples each node has had in this round. One that has none yet may have a whole list. */
  private readonly taken = new Map<number, number>();
  private roundMs = -Infinity;
  private lastId = 0;
  private remove: (() => void) | undefined = undefined;

  constructor(private readonly run: TappableRun) {}

  /** Samples until `stop`. Call it a few times a second. */
  keepSampling(): void {
    this.remove ??= this.run.addTap(this);
    const { taken } = this;
    if (performance.now() - this.roundMs < Math.max(GAP_MS.least, GAP_MS.perNode * taken.size)) return;
    this.roundMs = performance.now();
    for (const [node, count] of taken) taken.set(node, Math.min(count, SAMPLES_KEPT - 1));
    this.run.watchNextFlows();
  }

  stop(): void {
    this.remove?.();
    this.remove = undefined;
  }

  /** Oldest first. */
  all(): Sample[] {
    return [...this.recent.values()].flat().sort((a, b) => a.id - b.id);
  }

  begin({ kind, site, through, input: value }: Visit): VisitListener | undefined {
    // A flow that is resumed half-way no longer has its input.
    const node = kind === "step" ? site.id : site === site.plan.first ? site.plan.caller?.id : undefined;
    if (node === undefined) return undefined;
    const count = this.taken.get(node) ?? 0;
    if (count >= SAMPLES_KEPT) return undefined;
    this.taken.set(node, count + 1);
    const nodes = [node];
    for (let step = site; step !== through; step = step.next) nodes.push(step.next.id);
    const input = describeValue(value, MAX_TEXT, Infinity);
    return ({ outcome, value, ms }) => {
      if (outcome === "cancelled") return;
      const result =
        outcome === "failed" ? safeText(messageOf(value), MAX_TEXT) : describeValue(value, MAX_TEXT, Infinity);
      const sample = { id: ++this.lastId, nodes, input, outcome, result, ms };
      this.recent.set(node, [...(this.recent.get(node) ?? []), sample].slice(-SAMPLES_KEPT));
    };
  }
}
