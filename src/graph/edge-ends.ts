import { GraphError } from "./errors.js";
import { type IdIndex, IDS_AT_ONCE } from "./id-index.js";
import type { Id } from "./ids.js";
import { sharedInts } from "./shared-memory.js";

/** An undirected edge takes two entries of an adjacency, whose offsets are 32-bit integers. */
const MAX_EDGES = 2 ** 30 - 1;
const FIRST_BLOCK = 16;
const LARGEST_BLOCK = 1 << 18;

/** The edges of a graph that is being built, as pairs of vertex indexes. */
export class EdgeEnds {
  edgeCount = 0;
  /** Blocks are added, never enlarged, so no end is copied until the graph is built. */
  private readonly fullBlocks: Int32Array[] = [];
  private block = new Int32Array(FIRST_BLOCK);
  /** How many places of `block` are taken. The last `waitingCount` of them are still to be filled. */
  private used = 0;
  /** The latest ends, which wait because ids are found much faster many at a time. */
  private readonly waiting: Id[] = [];
  private waitingCount = 0;

  constructor(private readonly index: IdIndex) {}

  add(from: Id, to: Id): void {
    if (this.used === this.block.length) this.addBlock();
    this.edgeCount++;
    this.used += 2;
    const { waiting, waitingCount } = this;
    waiting[waitingCount] = from;
    waiting[waitingCount + 1] = to;
    if ((this.waitingCount = waitingCount + 2) === IDS_AT_ONCE) this.flush();
  }

  /** Brings the index up to date. */
  flush(): void {
    if (this.waitingCount === 0) return;
    this.index.internAll(this.waiting, this.waitingCount, this.block, this.used - this.waitingCount);
    this.waitingCount = 0;
  }

  /** A copy in shared memory. */
  seal(): { sources: Int32Array; targets: Int32Array } {
    this.flush();
    const sources = sharedInts(this.edgeCount);
    const targets = sharedInts(this.edgeCount);
    let edge = 0;
    for (const block of [...this.fullBlocks, this.block.subarray(0, this.used)]) {
      for (let at = 0; at < block.length; at += 2, edge++) {
        sources[edge] = block[at];
        targets[edge] = block[at + 1];
      }
    }
    return { sources, targets };
  }

  private addBlock(): void {
    const room = MAX_EDGES - this.edgeCount;
    if (room === 0) throw new GraphError("INVALID_GRAPH", `A graph holds at most ${MAX_EDGES} edges`);
    this.flush();
    this.fullBlocks.push(this.block);
    this.block = new Int32Array(Math.min(this.block.length * 2, LARGEST_BLOCK, room * 2));
    this.used = 0;
  }
}
