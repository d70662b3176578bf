import { decode, encode } from "../../codec/codec.js";
import type { Backlog } from "../../engine/core/recorder.js";
import { Entry } from "./entry.js";

const READ_AHEAD = 64;

/** The inputs of dispatched flows that have not started, on disk. */
export class StoredBacklog extends Entry<{ head: number; tail: number }> implements Backlog {
  override notes = { head: 0, tail: 0 };
  byPriority = false;
  protected override ownsData = true;
  /** The values from `head` on, last first. */
  private readAhead: Uint8Array[] = [];

  get size(): number {
    return this.notes.tail - this.notes.head;
  }

  push(input: unknown, priority: number): void {
    const bytes = encode(input, "item");
    const { owned } = this.journal.store;
    const sequence = this.notes.tail++;
    this.journal.guard(() =>
      this.byPriority ? owned.enqueue(this.id, priority, sequence, bytes) : owned.append(this.id, sequence, bytes),
    );
    this.touch();
  }

  shift(): unknown {
    const { owned } = this.journal.store;
    const sequence = this.notes.head++;
    this.touch();
    return this.journal.need(() => {
      if (this.byPriority) return decode(owned.dequeue(this.id));
      if (this.readAhead.length === 0) this.readAhead = owned.read(this.id, sequence, READ_AHEAD).reverse();
      return decode(this.readAhead.pop()!);
    });
  }

  override write(): void {
    if (!this.byPriority) this.journal.store.owned.trim(this.id, this.notes.head);
    super.write();
  }
}
