import { decode, encode } from "../../codec/codec.js";
import type { Backlog } from "../arrows/backlog.js";
import { Entry } from "./entry.js";

const READ_AHEAD = 64;

/** The inputs of dispatched flows that have not started, on disk. */
export class StoredBacklog extends Entry<{ head: number; tail: number }> implements Backlog {
  override notes = { head: 0, tail: 0 };
  protected override ownsData = true;
  /** The values from `head` on, last first. */
  private readAhead: Uint8Array[] = [];

  get size(): number {
    return this.notes.tail - this.notes.head;
  }

  push(input: unknown): void {
    const bytes = encode(input, "item");
    this.journal.guard(() => this.journal.store.append(this.id, this.notes.tail++, bytes));
    this.touch();
  }

  shift(): unknown {
    const sequence = this.notes.head++;
    this.touch();
    return this.journal.guard(() => {
      if (this.readAhead.length === 0)
        this.readAhead = this.journal.store.read(this.id, sequence, READ_AHEAD).reverse();
      return decode(this.readAhead.pop()!);
    });
  }

  override write(): void {
    this.journal.store.trim(this.id, this.notes.head);
    super.write();
  }
}
