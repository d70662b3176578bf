import type { Site } from "../../flow/program.js";
import type { Remote } from "../core/remote.js";
import type { Tally } from "../core/tally.js";
import { TARGET, type SliceOutcome } from "./protocol.js";

/** Past this, the garbage that a slice leaves costs more than a larger one saves. */
const MAX_ITEMS = 4096;
/** Items that a slice found slow are timed afresh after this many have gone singly. */
const SINGLES_BETWEEN_TRIES = 256;

/** A part of so many items is tried whole before any is timed. If they are slow, the job is too long for that to show. */
const MIN_UNTIMED_PART = 500;

const costs = new WeakMap<Tally, SliceCost>();

/** What the items of one join have cost on workers, in one run. */
export class SliceCost {
  private msEach: number | undefined = undefined;
  private bytesEach = 0;
  private singles = 0;
  isUntried = true;

  private constructor(
    private readonly remote: Remote,
    /** The steps whose own calls give the first estimate, if items go singly by them. */
    private readonly steps: readonly Site[],
  ) {}

  static of(tally: Tally, remote: Remote, steps: readonly Site[]): SliceCost {
    if (!costs.has(tally)) costs.set(tally, new SliceCost(remote, steps));
    return costs.get(tally)!;
  }

  /** How many items make a slice. 0 while that is not known. */
  get sliceSize(): number {
    return Math.min(this.itemsIn(TARGET.items), MAX_ITEMS);
  }

  /** Whether a part of that many items is quick enough to go to one worker. */
  allowsWhole(size: number): boolean {
    return this.itemsIn(TARGET.part) >= size || (this.isUntried && size >= MIN_UNTIMED_PART);
  }

  private itemsIn({ ms, bytes }: { readonly ms: number; readonly bytes: number }): number {
    return Math.floor(Math.min(ms / (this.msEach ?? this.msOfSteps()), bytes / this.bytesEach));
  }

  /** A step behind a filter may never have run. */
  private msOfSteps(): number {
    const { remote, steps } = this;
    if (steps.length === 0 || remote.meanMs(steps[0]) === undefined) return Infinity;
    return steps.reduce((sum, step) => sum + (remote.meanMs(step) ?? 0), 0);
  }

  record({ count, msEach, bytes }: SliceOutcome): void {
    this.isUntried = false;
    if (count === 0) return;
    this.msEach = msEach;
    this.bytesEach = Math.max(bytes / count, this.bytesEach / 2);
    this.singles = 0;
  }

  noteSingle(): void {
    this.isUntried = false;
    if (++this.singles === SINGLES_BETWEEN_TRIES) this.msEach = undefined;
  }
}
