import { revive } from "../../codec/codec.js";
import type { PartContent, PartRecord } from "../../engine/core/recorder.js";
import type { SiteCounts } from "../../engine/core/tally.js";
import { Entry } from "./entry.js";

/** Items of a join that were read together. Those that run in a slice have no entries of their own. */
export class PartEntry extends Entry<{ size: number; collected: number }> implements PartRecord {
  override notes = { size: 0, collected: 0 };
  hasStartedItems = false;

  get size(): number {
    return this.notes.size;
  }

  get collected(): number {
    return this.notes.collected;
  }

  content(): PartContent {
    return revive(this.value!) as PartContent;
  }

  advance(collected: number, counts?: readonly SiteCounts[]): void {
    if (counts?.length) this.journal.counts.addSlice(counts);
    this.notes.collected = collected;
    this.parent!.touch();
    if (collected < this.size) this.touch();
    else this.drop();
  }
}
