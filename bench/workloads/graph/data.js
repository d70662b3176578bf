import { sized } from "../support/size.js";

export const VERTICES = sized(200_000);
const EDGES_PER_VERTEX = 10;

function randomNumbers(seed) {
  return (bound) => {
    seed ^= seed << 13;
    seed ^= seed >>> 17;
    seed ^= seed << 5;
    return (seed >>> 0) % bound;
  };
}

/**
 * Calls `add(from, to)` ten times for each vertex, in no helpful order. No pair comes twice and there is no self-loop,
 * so the peers can use their simple graphs, which are faster. With `acyclic`, every edge leads to a higher id.
 */
export function forEachEdge(add, { vertices = VERTICES, acyclic = false } = {}) {
  const below = randomNumbers(2027);
  const ids = Int32Array.from({ length: vertices }, (_, id) => id);
  const turns = ids.slice();
  const shuffle = (values) => {
    for (let last = vertices - 1; last > 0; last--) {
      const other = below(last + 1);
      [values[last], values[other]] = [values[other], values[last]];
    }
  };
  shuffle(ids);
  const band = Math.floor((vertices / 2 - 1) / EDGES_PER_VERTEX);
  for (let pass = 0; pass < EDGES_PER_VERTEX; pass++) {
    shuffle(turns);
    for (const place of turns) {
      const one = ids[place];
      const other = ids[(place + 1 + pass * band + below(band)) % vertices];
      if (acyclic ? one < other : below(1000) < 500) add(one, other);
      else add(other, one);
    }
  }
}

/** Like the web: a few vertices get most of the edges, the numbers of edges vary widely, and some lead nowhere. */
function forEachSkewedEdge(add, { vertices = VERTICES }) {
  const below = randomNumbers(1999);
  const ends = [0];
  let latest = new Set();
  for (let from = 1; from < vertices; from++) {
    const degree = from % 7 === 0 ? 0 : Math.min(Math.floor(2 / Math.sqrt((1 + below(1e6)) / 1e6)), 500);
    const chosen = new Set(
      Array.from({ length: degree }, () => (below(4) ? ends[below(ends.length)] : below(vertices))),
    );
    chosen.delete(from);
    for (const to of chosen) (add(from, to), ends.push(to));
    if (chosen.size === 0 && !latest.has(from)) add(from - 1, from);
    latest = chosen;
  }
}

/** Like roads: a grid with edges to near neighbours only, some of them one-way. */
function forEachGridEdge(add, { vertices = VERTICES }) {
  const below = randomNumbers(1856);
  const width = Math.floor(Math.sqrt(vertices));
  for (let one = 1; one < vertices; one++) {
    for (const other of [one - 1, one - width]) {
      if (other < 0) continue;
      const ways = below(8);
      if (ways !== 0) add(one, other);
      if (ways !== 1) add(other, one);
    }
  }
}

export const SHAPES = { random: forEachEdge, skewed: forEachSkewedEdge, grid: forEachGridEdge };

export function edgeList(options = {}) {
  const room = (options.vertices ?? VERTICES) * EDGES_PER_VERTEX;
  const [sources, targets] = [new Int32Array(room), new Int32Array(room)];
  let count = 0;
  SHAPES[options.shape ?? "random"]((from, to) => ((sources[count] = from), (targets[count++] = to)), options);
  return { sources: sources.subarray(0, count), targets: targets.subarray(0, count) };
}

/** For each library, a function that loads it and gives a function from an edge list to its graph. */
export const builders = {
  async millrace() {
    const { Graph } = await import("millrace/graph");
    return ({ sources, targets }) => {
      const builder = Graph.builder();
      for (let edge = 0; edge < sources.length; edge++) builder.addEdge(sources[edge], targets[edge]);
      return builder.build();
    };
  },
  async ngraph() {
    const { default: createGraph } = await import("ngraph.graph");
    return ({ sources, targets }) => {
      const graph = createGraph();
      for (let edge = 0; edge < sources.length; edge++) graph.addLink(sources[edge], targets[edge]);
      return graph;
    };
  },
  async graphology() {
    const { default: Graph } = await import("graphology");
    return ({ sources, targets }) => {
      const graph = new Graph({ type: "directed" });
      for (let edge = 0; edge < sources.length; edge++) graph.mergeEdge(sources[edge], targets[edge]);
      return graph;
    };
  },
};

export const graphOf = async (library, options) => (await builders[library]())(edgeList(options));

/** The plainest PageRank, to check the others by: the ranks, and their summed change in each round. */
export function referenceRanks(rounds, vertices = VERTICES, shape) {
  const { sources, targets } = edgeList({ vertices, shape });
  const degrees = new Int32Array(vertices);
  for (const source of sources) degrees[source]++;
  let ranks = new Float64Array(vertices).fill(1 / vertices);
  const changes = [];
  while (changes.length < rounds) {
    const stranded = ranks.reduce((sum, rank, id) => (degrees[id] === 0 ? sum + rank : sum), 0);
    const next = new Float64Array(vertices).fill((0.15 + 0.85 * stranded) / vertices);
    for (let edge = 0; edge < sources.length; edge++) {
      next[targets[edge]] += (0.85 * ranks[sources[edge]]) / degrees[sources[edge]];
    }
    changes.push(next.reduce((sum, rank, id) => sum + Math.abs(rank - ranks[id]), 0));
    ranks = next;
  }
  return { ranks, changes };
}

/** The values of 200 ids. */
export const sampleOf = (valueOf) => Array.from({ length: 200 }, (_, at) => valueOf((at * 997) % VERTICES));

export function checkRanks(sample, expected) {
  const wrong = expected.findIndex((rank, at) => !(Math.abs(sample[at] / rank - 1) < 1e-9));
  if (wrong >= 0) throw new Error(`Rank ${wrong} of the sample is ${sample[wrong]}, not ${expected[wrong]}`);
}
