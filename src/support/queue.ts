/** First in, first out, with constant-time ends; `Array#shift` is linear once an array is large. */
export class Queue<T> {
  size = 0;
  /** Most queues seldom hold more than one item, and then need not touch their array. */
  private front: T | undefined = undefined;
  /** The items behind the front, as a ring that starts at `head`. */
  private slots: (T | undefined)[] = [undefined, undefined, undefined, undefined];
  private head = 0;

  push(item: T): void {
    if (this.size > this.slots.length) this.grow();
    this.set(this.size++, item);
  }

  peek(): T | undefined {
    return this.front;
  }

  shift(): T | undefined {
    const item = this.front;
    if (this.size > 1) {
      this.front = this.slots[this.head];
      this.slots[this.head] = undefined;
      this.head = (this.head + 1) & (this.slots.length - 1);
      this.size--;
    } else {
      this.front = undefined;
      this.size = 0;
    }
    return item;
  }

  /** `offset` counts from the front, and must be below `size`. */
  at(offset: number): T {
    return (offset === 0 ? this.front : this.slots[(this.head + offset - 1) & (this.slots.length - 1)]) as T;
  }

  set(offset: number, item: T): void {
    if (offset === 0) this.front = item;
    else this.slots[(this.head + offset - 1) & (this.slots.length - 1)] = item;
  }

  /** The length stays a power of two, so that a mask wraps an index. */
  private grow(): void {
    const { slots, head } = this;
    this.slots = slots.slice(head).concat(slots.slice(0, head), new Array<undefined>(slots.length).fill(undefined));
    this.head = 0;
  }
}
