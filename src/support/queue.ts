/** First in, first out, with constant-time ends; `Array#shift` is linear once an array is large. */
export class Queue<T> {
  size = 0;
  private slots: (T | undefined)[] = [undefined, undefined, undefined, undefined];
  private head = 0;

  push(item: T): void {
    if (this.size === this.slots.length) this.grow();
    this.slots[(this.head + this.size++) & (this.slots.length - 1)] = item;
  }

  peek(): T | undefined {
    return this.slots[this.head];
  }

  shift(): T | undefined {
    if (this.size === 0) return undefined;
    const item = this.slots[this.head];
    this.slots[this.head] = undefined;
    this.head = (this.head + 1) & (this.slots.length - 1);
    this.size--;
    return item;
  }

  /** `offset` counts from the front, and must be below `size`. */
  at(offset: number): T {
    return this.slots[(this.head + offset) & (this.slots.length - 1)] as T;
  }

  set(offset: number, item: T): void {
    this.slots[(this.head + offset) & (this.slots.length - 1)] = item;
  }

  toArray(): T[] {
    return Array.from({ length: this.size }, (_, n) => this.at(n));
  }

  /** The length stays a power of two, so that a mask wraps an index. */
  private grow(): void {
    const { slots, head } = this;
    this.slots = slots.slice(head).concat(slots.slice(0, head), new Array<undefined>(slots.length).fill(undefined));
    this.head = 0;
  }
}
