import { Entry } from "./entry.js";
import { FlowEntry } from "./flow-entry.js";
import { unpack, type Packed } from "./packed.js";

const PAGE = 256;

/** A fan-out's failed children, packed. Those from `first` up to `until` are due to run again. */
export class RetryList extends Entry<{ first: number; until: number; next: number }> {
  override notes = { first: 0, until: 0, next: 0 };
  protected override ownsData = true;

  get due(): number {
    return this.notes.until - this.notes.first;
  }

  push(packed: Uint8Array): void {
    if (!this.dropped) this.journal.guard(() => this.journal.store.owned.append(this.id, this.notes.next++, packed));
    this.touch();
  }

  /** Those that are not due yet, or all. */
  *read(which: "waiting" | "all"): Generator<Packed> {
    const { first, until, next } = this.notes;
    for (let sequence = which === "all" ? first : until; sequence < next; sequence += PAGE) {
      for (const bytes of this.journal.store.owned.read(this.id, sequence, PAGE)) yield unpack(bytes);
    }
  }

  makeAllDue(): void {
    if (this.notes.until === this.notes.next) return;
    this.notes.until = this.notes.next;
    this.touch();
  }

  /** Makes the next one that is due a child of the fan-out again. */
  takeDue(): Entry | undefined {
    if (this.due === 0) return undefined;
    const { journal, notes } = this;
    return journal.guard(() => {
      const packed = unpack(journal.readItem(this.id, notes.first++));
      const [child] = journal.restore(journal.placed(packed, "join"), this.parent);
      if (child instanceof FlowEntry && packed.place !== undefined) (child.notes ??= {}).place = packed.place;
      this.touch();
      return child;
    });
  }

  override write(): void {
    if (this.notes.first > 0) this.journal.store.owned.trim(this.id, this.notes.first);
    super.write();
  }
}
