import { preview } from "../../errors/message.js";
import { checkedKey } from "../../flow/key.js";
import type { Key } from "../../flow/options.js";
import type { StepSite } from "../../flow/program.js";
import { notAwaitable } from "../../support/thenable.js";
import { mayBeHandled } from "../core/advance.js";
import type { Fiber } from "../core/fiber.js";
import { Frame } from "../core/frame.js";
import { MemoryKeys } from "../core/memory-keys.js";
import { DROPPED } from "../core/outcome.js";
import type { Table } from "../core/recorder.js";
import { failStep, leaveStep, saveOutcome } from "./leave.js";

/** The keys that earlier runs have remembered for one `distinct`. */
export interface RememberedKeys {
  has(key: Key): boolean;
  /** All or none are on disk when it returns. */
  addAll(keys: Iterable<Key>): void;
}

/** A key, and the names of the flows and arrows above it whose failure the run could survive. */
type PassedKey = readonly [key: Key, ...flows: string[]];

/** The keys that one `distinct` node has passed in one run. */
export class Distinct {
  private readonly seen = new MemoryKeys();
  private readonly passed: PassedKey[] = [];

  constructor(
    private readonly table: Table | undefined,
    private readonly remembered: RememberedKeys | undefined,
  ) {}

  enter(fiber: Fiber, site: StepSite, input: unknown): void {
    let value;
    try {
      const keyOf = site.behaviour.fn as (value: unknown) => unknown;
      const key = checkedKey(notAwaitable(keyOf(input), "the key of distinct"), "the key of distinct");
      // Most often a misspelt property, which would drop every value but the first.
      if (key === undefined) throw new TypeError(`there is no key for ${preview(input)}`);
      value = this.has(key) ? DROPPED : input;
      saveOutcome(fiber, site, value);
      if (value !== DROPPED) this.add(key, fiber);
    } catch (thrown) {
      return failStep(fiber, site, { thrown, input, attempts: 1 });
    }
    leaveStep(fiber, site, value);
  }

  /** Once the run has succeeded. A key is not remembered if its flow failed, or anything that waited for it did. */
  remember(hasFailed: (flow: string) => boolean): void {
    const passed = (this.table?.values() ?? this.passed) as Iterable<PassedKey>;
    function* succeeded(): Generator<Key> {
      for (const [key, ...flows] of passed) if (!flows.some(hasFailed)) yield key;
    }
    this.remembered?.addAll(succeeded());
  }

  private has(key: Key): boolean {
    return (this.table ? this.table.get(key) !== undefined : this.seen.has(key)) || this.remembered?.has(key) === true;
  }

  private add(key: Key, fiber: Fiber): void {
    const flows = [];
    for (let flow = this.remembered && (fiber as Fiber | undefined); flow; flow = flow.frame.owner) {
      const { frame } = flow;
      if (frame.catches) flows.push(nameOf(flow));
      if (frame.owner && mayBeHandled(frame.owner, frame.site)) flows.push(nameOf(frame));
    }
    if (this.table) return this.table.prepare(key, [key, ...flows])();
    this.seen.add(key);
    if (this.remembered) this.passed.push([key, ...flows]);
  }
}

/** A name for a flow or an arrow, which a resumed run gives it too. */
export function nameOf(of: Fiber | Frame): string {
  return of instanceof Frame ? of.family : `${of.frame.family}-${of.index}`;
}
