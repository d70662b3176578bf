import type { Presence } from "../protocol.js";

/** A batch holds at most this share of a worker's stated capacity, so that the last batches spread evenly. */
const BATCH_SHARE = 1 / 2;

/** The workers that a run has heard from lately, and what they add up to. */
export class Roster {
  /** These three count only workers that take work. */
  threads = 0;
  /** Of those that state one. */
  capacity = 0;
  maxBatch = Infinity;
  private readonly entries = new Map<string, { presence: Presence; silentBeats: number }>();

  /** Returns the worker's state before. */
  hear(presence: Presence): Presence["state"] | undefined {
    const before = this.entries.get(presence.id)?.presence.state;
    if (presence.state === "left") this.entries.delete(presence.id);
    else this.entries.set(presence.id, { presence, silentBeats: 0 });
    if (before !== presence.state) this.addUp();
    return before;
  }

  /** Forgets those that have now been silent for more than `patience` beats. */
  beat(patience: number): void {
    for (const [id, entry] of this.entries) if (++entry.silentBeats > patience) this.entries.delete(id);
    this.addUp();
  }

  clear(): void {
    this.entries.clear();
    this.addUp();
  }

  thatAre(...states: Presence["state"][]): Presence[] {
    return [...this.entries.values()].map(({ presence }) => presence).filter(({ state }) => states.includes(state));
  }

  private addUp(): void {
    this.threads = this.capacity = 0;
    this.maxBatch = Infinity;
    for (const { threads, capacity } of this.thatAre("working")) {
      this.threads += threads;
      if (capacity !== Infinity) this.capacity += capacity;
      this.maxBatch = Math.min(this.maxBatch, Math.ceil(capacity * BATCH_SHARE));
    }
  }
}
