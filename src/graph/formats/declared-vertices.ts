import type { GraphBuilder } from "../builder.js";
import type { IdIndex } from "../id-index.js";
import type { Id } from "../ids.js";

const EDGES_AT_ONCE = 256;

/** Which vertices a file has declared, and where its edges name one that it has not. */
export class DeclaredVertices {
  count = 0;
  /** The line of the first edge at each vertex that is still to be declared, by the vertex's index. */
  private readonly awaited: (number | undefined)[] = [];
  private awaitedCount = 0;
  /** How many vertices are known to be either declared or awaited. */
  private accounted = 0;
  /** The latest edges. They are looked at only if the graph has gained a vertex by them. */
  private readonly ends: Id[] = [];
  private readonly lines: number[] = [];
  private waiting = 0;

  constructor(
    private readonly builder: GraphBuilder,
    private readonly index: IdIndex,
  ) {}

  /** Whether an edge has named a vertex that is not declared. It may be true only some edges later. */
  get awaitsAny(): boolean {
    return this.awaitedCount > 0;
  }

  /** Adds a vertex, and returns false if it has been declared before. */
  declare(id: Id): boolean {
    this.flush();
    const vertex = this.index.intern(id);
    this.count++;
    if (vertex === this.accounted) {
      this.accounted++;
      return true;
    }
    if (this.awaited[vertex] === undefined) return false;
    this.awaited[vertex] = undefined;
    this.awaitedCount--;
    return true;
  }

  /** Notes an edge that has just been added. */
  mention(from: Id, to: Id, line = 0): void {
    this.ends[2 * this.waiting] = from;
    this.ends[2 * this.waiting + 1] = to;
    this.lines[this.waiting++] = line;
    if (this.waiting === EDGES_AT_ONCE) this.flush();
  }

  firstMissing(): { id: Id; line: number } | undefined {
    this.flush();
    if (!this.awaitsAny) return undefined;
    const vertex = this.awaited.findIndex((line) => line !== undefined);
    return { id: this.index.ids[vertex], line: this.awaited[vertex]! };
  }

  private flush(): void {
    const { vertexCount } = this.builder;
    // Indexes are given in order, so each new vertex is the next one when its first edge is reached.
    for (let at = 0; at < 2 * this.waiting && this.accounted < vertexCount; at++) {
      if (this.index.find(this.ends[at]) !== this.accounted) continue;
      this.awaited[this.accounted++] = this.lines[at >> 1];
      this.awaitedCount++;
    }
    this.waiting = 0;
  }
}
