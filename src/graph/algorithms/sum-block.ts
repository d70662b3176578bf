import type { Adjacency, Structure } from "../structure.js";

/** How many vertices a block has. Their sums fit in the CPU's first cache. */
export const BLOCK_SIZE = 2048;
/** How many vertices are summed together, so that their reads wait for memory together. */
const LANES = 4;

const blocksOf = new WeakMap<Structure, SumBlock[]>();
const sums = new Float64Array(BLOCK_SIZE);

/**
 * The predecessors of a range of vertices, laid out for summing. Vertices with equally many are summed side by side.
 * The CPU then predicts where each one's loop ends, which otherwise costs as much as a short loop does.
 */
export class SumBlock {
  readonly outDegrees: Int32Array;
  /** The places in the block of the vertices that have no successor. */
  readonly deadEnds: number[] = [];
  /** The places in the block of the vertices that have predecessors, by how many. */
  private readonly places: Uint16Array;
  /** For each number of predecessors, that number and where its vertices end in `places`. */
  private readonly groups: number[] = [];
  /** In the order in which `sum` reads them. */
  private readonly predecessors: Int32Array;

  /** The block that starts at `first`. It is made on first use, so a thread takes memory only for its share. */
  static at(structure: Structure, first: number): SumBlock {
    let blocks = blocksOf.get(structure);
    if (!blocks) blocksOf.set(structure, (blocks = []));
    return (blocks[first / BLOCK_SIZE] ??= new SumBlock(structure.incoming, structure.outgoing.offsets, first));
  }

  private constructor(incoming: Adjacency, leaving: Int32Array, first: number) {
    const offsets = incoming.offsets.subarray(first, first + BLOCK_SIZE + 1);
    const size = offsets.length - 1;
    this.outDegrees = new Int32Array(size);
    this.places = new Uint16Array(size);
    this.predecessors = new Int32Array(offsets[size] - offsets[0]);
    const byInDegree: number[][] = [];
    for (let place = 0; place < size; place++) {
      const inDegree = offsets[place + 1] - offsets[place];
      if (inDegree > 0) (byInDegree[inDegree] ??= []).push(place);
      this.outDegrees[place] = leaving[first + place + 1] - leaving[first + place];
      if (this.outDegrees[place] === 0) this.deadEnds.push(place);
    }
    let row = 0;
    let at = 0;
    for (const places of Object.values(byInDegree)) {
      const degree = offsets[places[0] + 1] - offsets[places[0]];
      interleave(places, degree, offsets, incoming.neighbors, this.predecessors.subarray(at));
      this.places.set(places, row);
      this.groups.push(degree, (row += places.length));
      at += degree * places.length;
    }
  }

  /** For each vertex of the block, the sum of its predecessors' `values`. The next call overwrites it. */
  sum(values: Float64Array): Float64Array {
    const { places, groups, predecessors } = this;
    sums.fill(0);
    // Each `| 0` spares a test for overflow.
    for (let group = 0, row = 0, at = 0; group < groups.length; group += 2) {
      const degree = groups[group];
      const end = groups[group + 1];
      for (; row + LANES <= end; row += LANES) {
        let a = 0;
        let b = 0;
        let c = 0;
        let d = 0;
        for (const stop = at + LANES * degree; at < stop; at += LANES) {
          a += values[predecessors[at]];
          b += values[predecessors[(at + 1) | 0]];
          c += values[predecessors[(at + 2) | 0]];
          d += values[predecessors[(at + 3) | 0]];
        }
        sums[places[row]] = a;
        sums[places[(row + 1) | 0]] = b;
        sums[places[(row + 2) | 0]] = c;
        sums[places[(row + 3) | 0]] = d;
      }
      for (; row < end; row++) {
        let sum = 0;
        for (const stop = at + degree; at < stop; at++) sum += values[predecessors[at]];
        sums[places[row]] = sum;
      }
    }
    return sums;
  }
}

/** Copies the neighbours of these places, taking from `LANES` of them in turn. Those left over follow one by one. */
function interleave(places: number[], degree: number, offsets: Int32Array, from: Int32Array, to: Int32Array): void {
  for (let row = 0, at = 0; row < places.length;) {
    const lanes = row + LANES <= places.length ? LANES : 1;
    for (let nth = 0; nth < degree; nth++) {
      for (let lane = 0; lane < lanes; lane++) to[at++] = from[offsets[places[row + lane]] + nth];
    }
    row += lanes;
  }
}
