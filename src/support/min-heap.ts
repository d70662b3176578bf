/** A binary heap of numbers. */
export class MinHeap {
  private readonly items: number[] = [];

  get size(): number {
    return this.items.length;
  }

  push(item: number): void {
    const { items } = this;
    let at = items.length;
    for (let parent; at > 0 && items[(parent = (at - 1) >> 1)] > item; at = parent) items[at] = items[parent];
    items[at] = item;
  }

  /** The heap must not be empty. */
  pop(): number {
    const { items } = this;
    const least = items[0];
    const last = items.pop()!;
    if (items.length === 0) return least;
    let at = 0;
    for (let child = 1; child < items.length; at = child, child = 2 * at + 1) {
      if (child + 1 < items.length && items[child + 1] < items[child]) child++;
      if (items[child] >= last) break;
      items[at] = items[child];
    }
    items[at] = last;
    return least;
  }
}
