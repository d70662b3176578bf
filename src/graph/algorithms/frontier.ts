/** A binary heap of vertices by distance, in which a vertex stands at most once and moves up when it comes nearer. */
export class Frontier {
  size = 0;
  private readonly heap: Int32Array;
  /** One more than each vertex's place in `heap`, and 0 before it enters. */
  private readonly places: Int32Array;
  private readonly distances: Float64Array;

  constructor(distances: Float64Array) {
    this.distances = distances;
    this.heap = new Int32Array(distances.length);
    this.places = new Int32Array(distances.length);
  }

  /** Sets a shorter distance for a vertex that has not been taken yet. */
  lower(vertex: number, distance: number): void {
    const { heap, distances } = this;
    distances[vertex] = distance;
    let place = this.places[vertex] === 0 ? this.size++ : this.places[vertex] - 1;
    while (place > 0) {
      const parent = (place - 1) >> 1;
      if (distances[heap[parent]] <= distance) break;
      this.put(heap[parent], place);
      place = parent;
    }
    this.put(vertex, place);
  }

  takeNearest(): number {
    const { heap, distances } = this;
    const nearest = heap[0];
    const last = heap[--this.size];
    let place = 0;
    for (let child = 1; child < this.size; child = 2 * place + 1) {
      if (child + 1 < this.size && distances[heap[child + 1]] < distances[heap[child]]) child++;
      if (distances[last] <= distances[heap[child]]) break;
      this.put(heap[child], place);
      place = child;
    }
    this.put(last, place);
    return nearest;
  }

  private put(vertex: number, place: number): void {
    this.heap[place] = vertex;
    this.places[vertex] = place + 1;
  }
}
