import type { AnyGraph } from "./graph.js";
import type { Adjacency } from "./structure.js";
import { STEPS_BETWEEN_PAUSES, type Work } from "./work.js";

export interface StrongComponents {
  /** For each vertex, the index of one member of its component, the same for all members. */
  readonly roots: Int32Array;
  /** The vertices, component by component, each component after all that have an edge into it. */
  readonly order: Int32Array;
}

export function* findStrongComponents(graph: AnyGraph): Work<StrongComponents> {
  // A component is completed after all that it reaches, so searching against the edges gives a topological order.
  const search = new Search(graph.incoming);
  while (search.completed < graph.vertexCount) yield search.advance();
  return search;
}

const OPEN = -1;

/** Tarjan's algorithm, with its call stack in an array so that a long path costs no depth. */
class Search implements StrongComponents {
  readonly roots: Int32Array;
  readonly order: Int32Array;
  completed = 0;
  private readonly adjacency: Adjacency;
  /** When each vertex was reached, from 1, and the earliest open vertex that it leads back to. */
  private readonly reachedAt: Int32Array;
  private readonly earliest: Int32Array;
  private readonly nextEntry: Int32Array;
  private readonly path: number[] = [];
  private readonly open: number[] = [];
  private clock = 0;
  private nextStart = 0;

  constructor(adjacency: Adjacency) {
    const count = adjacency.offsets.length - 1;
    this.adjacency = adjacency;
    this.roots = new Int32Array(count).fill(OPEN);
    this.order = new Int32Array(count);
    this.reachedAt = new Int32Array(count);
    this.earliest = new Int32Array(count);
    this.nextEntry = adjacency.offsets.slice();
  }

  advance(): void {
    const { path, reachedAt, earliest, nextEntry, roots } = this;
    const { offsets, neighbors } = this.adjacency;
    for (let steps = 0; steps < STEPS_BETWEEN_PAUSES && this.completed < roots.length; steps++) {
      if (path.length === 0) {
        while (reachedAt[this.nextStart] !== 0) this.nextStart++;
        this.enter(this.nextStart);
      }
      const vertex = path[path.length - 1];
      if (nextEntry[vertex] === offsets[vertex + 1]) {
        this.leave(vertex);
        continue;
      }
      const neighbor = neighbors[nextEntry[vertex]++];
      if (reachedAt[neighbor] === 0) this.enter(neighbor);
      else if (roots[neighbor] === OPEN) earliest[vertex] = Math.min(earliest[vertex], reachedAt[neighbor]);
    }
  }

  private enter(vertex: number): void {
    this.reachedAt[vertex] = this.earliest[vertex] = ++this.clock;
    this.path.push(vertex);
    this.open.push(vertex);
  }

  private leave(vertex: number): void {
    const { path, earliest } = this;
    path.pop();
    if (earliest[vertex] < this.reachedAt[vertex]) {
      const caller = path[path.length - 1];
      earliest[caller] = Math.min(earliest[caller], earliest[vertex]);
      return;
    }
    while (this.roots[vertex] === OPEN) {
      const member = this.open.pop()!;
      this.roots[member] = vertex;
      this.order[this.completed++] = member;
    }
  }
}
