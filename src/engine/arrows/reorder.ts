/** A slot with nothing in it. A result may be `undefined`. */
export const VACANT = Symbol("vacant");

/** Holds results that came early, in a ring, until those before them have come. */
export class Reorder {
  size = 0;
  private slots: unknown[] = new Array<unknown>(16).fill(VACANT);

  /** `next` is the lowest index that has not been taken. */
  put(index: number, outcome: unknown, next: number): void {
    while (index - next >= this.slots.length) this.grow(next);
    this.slots[index & (this.slots.length - 1)] = outcome;
    this.size++;
  }

  take(index: number): unknown {
    const at = index & (this.slots.length - 1);
    const outcome = this.slots[at];
    if (outcome === VACANT) return VACANT;
    this.slots[at] = VACANT;
    this.size--;
    return outcome;
  }

  private grow(next: number): void {
    const old = this.slots;
    this.slots = new Array<unknown>(old.length * 2).fill(VACANT);
    for (let index = next; index < next + old.length; index++) {
      this.slots[index & (this.slots.length - 1)] = old[index & (old.length - 1)];
    }
  }
}
