import type { Adjacency, Structure } from "../structure.js";

/** Rows are sorted only within blocks, so that neighbouring vertices stay near each other in memory. */
const BLOCK = 1024;
/** Longer rows count as this long. */
const LONGEST = 32;

const cache = new WeakMap<Structure, SortedRows>();

/**
 * The predecessors of each vertex, with rows of equal length side by side. The CPU then predicts where each row ends,
 * which otherwise costs about as much as a short row does. Row `r` belongs to the vertex `vertices[r]`.
 */
export class SortedRows implements Adjacency {
  readonly vertices: Int32Array;
  readonly offsets: Int32Array;
  readonly neighbors: Int32Array;
  /** Blocks are sorted on first use, so a thread takes memory only for its share. */
  private readonly isSorted: Uint8Array;

  private constructor(private readonly source: Adjacency) {
    this.vertices = new Int32Array(source.offsets.length - 1);
    this.offsets = new Int32Array(source.offsets.length);
    this.neighbors = new Int32Array(source.neighbors.length);
    this.isSorted = new Uint8Array(Math.ceil(this.vertices.length / BLOCK));
  }

  /** The rows of `structure`, of which at least those from `first` up to `end` are ready. */
  static of(structure: Structure, first: number, end: number): SortedRows {
    let rows = cache.get(structure);
    if (!rows) cache.set(structure, (rows = new SortedRows(structure.incoming)));
    for (let block = Math.floor(first / BLOCK); block * BLOCK < end; block++)
      if (!rows.isSorted[block]) rows.sort(block);
    return rows;
  }

  /** A counting sort. */
  private sort(block: number): void {
    const { vertices, offsets, neighbors, source } = this;
    const first = block * BLOCK;
    const end = Math.min(first + BLOCK, vertices.length);
    const lengthOf = (vertex: number): number => Math.min(source.offsets[vertex + 1] - source.offsets[vertex], LONGEST);
    const next = new Int32Array(LONGEST + 2);
    for (let vertex = first; vertex < end; vertex++) next[lengthOf(vertex) + 1]++;
    for (let length = 1; length <= LONGEST; length++) next[length] += next[length - 1];
    for (let vertex = first; vertex < end; vertex++) vertices[first + next[lengthOf(vertex)]++] = vertex;
    let at = (offsets[first] = source.offsets[first]);
    for (let row = first; row < end; row++) {
      const stop = source.offsets[vertices[row] + 1];
      for (let entry = source.offsets[vertices[row]]; entry < stop; entry++) neighbors[at++] = source.neighbors[entry];
      offsets[row + 1] = at;
    }
    this.isSorted[block] = 1;
  }
}
