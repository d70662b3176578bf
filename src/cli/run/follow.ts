import { describeValue, safeText } from "../../engine/watch/failure-text.js";
import type { Observer, RunView } from "../../engine/watch/observer.js";
import type { Tap, TappableRun, Visit, VisitEnd, VisitListener } from "../../engine/watch/tap.js";
import { messageOf } from "../../errors/message.js";
import type { Site } from "../../flow/program.js";
import { withoutSecrets } from "../../support/secrets.js";
import { formatDuration, printable } from "../../support/text.js";
import type { Reporter } from "../report/reporter.js";
import { paint } from "../paint.js";

const MAX_TEXT = 2000;
/** The children of these carry on their parent's value. Any other arrow's are items of their own. */
const CARRIES_VALUE = new Set(["call", "branch", "loop", "recover", "forkJoin"]);

/** `--follow KEY=VALUE`: prints what happens to a flow from when its value has that property, and to its children. */
export class Follower implements Observer, Tap {
  readonly seesAll = true;
  /** What the lines of each followed flow start with. */
  private readonly labels = new WeakMap<Visit, string>();
  /** How many items each pair has matched. */
  private readonly matches: Map<string, number>;
  private hasStarted = false;

  constructor(
    pairs: readonly string[],
    private readonly reporter: Reporter,
  ) {
    this.matches = new Map(pairs.map((pair) => [pair, 0]));
  }

  onStart(run: RunView): void {
    this.hasStarted = true;
    (run as TappableRun).addTap(this);
  }

  onEnd(): void {
    for (const [pair, count] of this.matches) {
      if (this.hasStarted && count === 0)
        this.reporter.tell("notice", `No item had ${printable(withoutSecrets(pair))}.`);
    }
  }

  begin(visit: Visit): VisitListener {
    return visit.kind === "flow" ? this.beginFlow(visit) : this.beginStep(visit);
  }

  private beginFlow(flow: Visit): VisitListener {
    const { site, parent, input } = flow;
    const { caller, address, depth } = site.plan;
    const carriesValue = caller !== undefined && CARRIES_VALUE.has(caller.kind);
    // The run's input may happen to have the property, which is no reason to follow all its items.
    const inherited = parent && (carriesValue || depth > 1) ? this.labels.get(parent) : undefined;
    if (inherited !== undefined) this.labels.set(flow, inherited);
    const label = this.labelOf(flow, input);
    if (label !== undefined && !(inherited && carriesValue)) {
      this.tell(label, address, "begins", { outcome: "begins", value: lineOf(input) });
    }
    return (end) => {
      const label = this.labels.get(flow);
      if (label === undefined) return;
      if (carriesValue) this.labels.set(parent!, this.labels.get(parent!) ?? label);
      else this.printEnd(label, address, end);
    };
  }

  private beginStep({ site, parent: flow, input, attempt }: Visit): VisitListener {
    this.labelOf(flow!, input);
    return (end) => {
      const label = this.labelOf(flow!, end.outcome === "failed" ? undefined : end.value);
      if (label !== undefined) this.printStep(label, site, attempt, end);
    };
  }

  /** Starts to follow a flow if `value` matches. */
  private labelOf(flow: Visit, value: unknown): string | undefined {
    if (this.labels.has(flow)) return this.labels.get(flow);
    for (const [pair, count] of this.matches) {
      if (!hasProperty(value, pair)) continue;
      this.matches.set(pair, count + 1);
      const label = withoutSecrets(pair) + (count > 0 ? ` #${count + 1}` : "");
      this.labels.set(flow, label);
      return label;
    }
    return undefined;
  }

  private printStep(label: string, { address }: Site, attempt: number, { outcome, value, ms }: VisitEnd): void {
    const notes = [
      (attempt > 1 || outcome === "failed") && `attempt ${attempt}`,
      outcome !== "done" && outcome,
      outcome !== "cached" && formatDuration(ms),
    ];
    const text = outcome === "failed" ? safeText(messageOf(value), MAX_TEXT) : lineOf(value);
    const fields = { outcome, attempt, ms, value: outcome === "filtered" ? undefined : text };
    this.tell(label, address, notes.filter(Boolean).join(", "), fields);
  }

  private printEnd(label: string, address: string, { outcome, site, ms }: VisitEnd): void {
    const where = outcome === "done" ? "" : ` at ${site.address}`;
    this.tell(label, address, `${outcome}${where}, ${formatDuration(ms)} in all`, { outcome, ms });
  }

  private tell(
    item: string,
    node: string,
    note: string,
    fields: { outcome: string; ms?: number; value?: string },
  ): void {
    const value = fields.value === undefined ? "" : `: ${printable(fields.value)}`;
    const text = `${paint("cyan", `[${printable(item)}]`)} ${printable(node)} ${paint("dim", `(${printable(note)})`)}`;
    this.reporter.tell("follow", text + value, { item, node, ...fields });
  }
}

function lineOf(value: unknown): string {
  return describeValue(value, MAX_TEXT, Infinity).replace(/\n\s*/g, " ");
}

/** Compares as text. A key with dots is a path, unless the value has that very key. */
function hasProperty(value: unknown, pair: string): boolean {
  if (typeof value !== "object" || value === null) return false;
  const equals = pair.indexOf("=");
  const key = pair.slice(0, equals);
  try {
    const path = key in value ? [key] : key.split(".");
    const found = path.reduce<unknown>((inner, name) => (inner as Record<string, unknown> | undefined)?.[name], value);
    return found !== undefined && `${found as string}` === pair.slice(equals + 1);
  } catch {
    return false;
  }
}
