import { edgeList, graphOf, VERTICES } from "./graph/data.js";

const nodeOptions = ["--max-old-space-size=4096"];
const sum = (values) => values.reduce((total, value) => total + value, 0);

const millrace = (makeProcessor, key, summarize, options) => async () => {
  const library = await import("millrace/graph");
  const graph = await graphOf("millrace", options);
  return {
    run: () => library.runProcessor(makeProcessor(library), graph),
    result: (result) => summarize(Array.from(result.vertices(), (vertex) => [vertex.id, vertex.get(key)])),
  };
};

/** The reference for all three: `relax(values, from, to)` is tried on every edge until it changes nothing. */
function settle(values, relax) {
  const { sources, targets } = edgeList();
  for (let changed = true; changed;) {
    changed = false;
    for (let edge = 0; edge < sources.length; edge++) if (relax(values, sources[edge], targets[edge])) changed = true;
  }
  return Array.from(values);
}

const lower = (values, id, value) => value < values[id] && ((values[id] = value), true);
const summarizeDepths = (depths) => [depths.filter(Number.isFinite).length, sum(depths.filter(Number.isFinite))];

/** Whether `order` holds every vertex, and every edge leads forward in it. */
function isTopological(order) {
  const places = new Int32Array(VERTICES).fill(-1);
  order.forEach((id, place) => (places[id] = place));
  const { sources, targets } = edgeList({ acyclic: true });
  return !places.includes(-1) && sources.every((source, edge) => places[source] < places[targets[edge]]);
}

// For ngraph these are the usual loops over its nodes and links, with state in typed arrays.
export default [
  {
    name: "graph-bfs",
    title: "breadth-first depths on 200k vertices and 2M edges",
    nodeOptions,
    targets: [{ better: 8 }],
    expected() {
      const depths = new Float64Array(VERTICES).fill(Infinity, 1);
      return summarizeDepths(settle(depths, (values, from, to) => lower(values, to, values[from] + 1)));
    },
    sides: {
      millrace: millrace(
        ({ breadthFirst }) => breadthFirst({ source: 0 }),
        "depth",
        (entries) => summarizeDepths(entries.map(([, depth]) => depth)),
      ),
      async ngraph() {
        const graph = await graphOf("ngraph");
        const run = () => {
          const depths = new Float64Array(VERTICES).fill(Infinity, 1);
          const queue = [0];
          for (const id of queue) {
            for (const { toId } of graph.getLinks(id)) if (lower(depths, toId, depths[id] + 1)) queue.push(toId);
          }
          return depths;
        };
        return { run, result: summarizeDepths };
      },
      async graphology() {
        const { bfsFromNode } = await import("graphology-traversal");
        const graph = await graphOf("graphology");
        const run = () => {
          const depths = new Float64Array(VERTICES).fill(Infinity);
          bfsFromNode(graph, 0, (id, attributes, depth) => void (depths[Number(id)] = depth));
          return depths;
        };
        return { run, result: summarizeDepths };
      },
    },
  },
  {
    name: "graph-sort",
    title: "topological sort of 200k vertices and 2M edges",
    nodeOptions,
    targets: [{ better: 8 }],
    expected: true,
    sides: {
      millrace: millrace(
        ({ topologicalLayers }) => topologicalLayers(),
        "layer",
        (entries) => isTopological(entries.sort((a, b) => a[1] - b[1]).map(([id]) => id)),
        { acyclic: true },
      ),
      async ngraph() {
        const graph = await graphOf("ngraph", { acyclic: true });
        const run = () => {
          const waiting = new Int32Array(VERTICES);
          const order = [];
          graph.forEachLink(({ toId }) => void waiting[toId]++);
          graph.forEachNode(({ id }) => void (waiting[id] === 0 && order.push(id)));
          for (const id of order) {
            for (const { toId } of graph.getLinks(id)) if (toId !== id && --waiting[toId] === 0) order.push(toId);
          }
          return order;
        };
        return { run, result: isTopological };
      },
      async graphology() {
        const { topologicalSort } = await import("graphology-dag");
        const graph = await graphOf("graphology", { acyclic: true });
        return { run: () => topologicalSort(graph), result: isTopological };
      },
    },
  },
  {
    name: "graph-components",
    title: "weakly connected components of 200k vertices and 2M edges",
    nodeOptions,
    targets: [{ better: 4 }],
    expected() {
      const labels = Float64Array.from({ length: VERTICES }, (_, id) => id);
      const join = (values, from, to) => lower(values, to, values[from]) || lower(values, from, values[to]);
      return new Set(settle(labels, join)).size;
    },
    sides: {
      millrace: millrace(
        ({ weakComponents }) => weakComponents(),
        "component",
        (entries) => new Set(entries.map(([, component]) => component)).size,
      ),
      async ngraph() {
        const graph = await graphOf("ngraph");
        const run = () => {
          const parents = new Int32Array(VERTICES).map((_, id) => id);
          const find = (id) => {
            while (parents[id] !== id) id = parents[id] = parents[parents[id]];
            return id;
          };
          graph.forEachLink(({ fromId, toId }) => {
            const one = find(fromId);
            const other = find(toId);
            parents[Math.max(one, other)] = Math.min(one, other);
          });
          return parents.map((_, id) => find(id));
        };
        return { run, result: (roots) => new Set(roots).size };
      },
      async graphology() {
        const { connectedComponents } = await import("graphology-components");
        const graph = await graphOf("graphology");
        return { run: () => connectedComponents(graph), result: (components) => components.length };
      },
    },
  },
];
