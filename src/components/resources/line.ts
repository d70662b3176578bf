/** A place in a {@link Line}. The lower the `arrival`, the nearer the front. */
export interface Place {
  readonly arrival: number;
  /** Its position in the heap, or -1 when it is in no line. */
  index: number;
}

/** Places in order of arrival. A heap, because a waiter that comes over from another line keeps its seniority. */
export class Line<T extends Place> {
  private readonly heap: T[] = [];

  get first(): T | undefined {
    return this.heap.length > 0 ? this.heap[0] : undefined;
  }

  add(place: T): void {
    this.settle(place, this.heap.push(place) - 1);
  }

  remove(place: T): void {
    const last = this.heap.pop()!;
    if (last !== place) this.settle(last, place.index);
    place.index = -1;
  }

  /** Moves the hole at `index` up or down to where `place` belongs, and fills it. */
  private settle(place: T, index: number): void {
    const { heap } = this;
    while (index > 0 && heap[(index - 1) >> 1].arrival > place.arrival) index = this.move((index - 1) >> 1, index);
    for (let child = 2 * index + 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && heap[child + 1].arrival < heap[child].arrival) child++;
      if (heap[child].arrival >= place.arrival) break;
      index = this.move(child, index);
    }
    heap[index] = place;
    place.index = index;
  }

  private move(from: number, to: number): number {
    (this.heap[to] = this.heap[from]).index = to;
    return from;
  }
}
