import { sized } from "./support/size.js";

const EDGES = sized(100_000);
const SIDE = 450;

/** Each calls `add(from, to)` for every edge. All are acyclic, and lead from 0 to every vertex. */
const SHAPES = {
  star(add) {
    for (let leaf = 1; leaf <= EDGES; leaf++) add(0, leaf);
  },
  path(add) {
    for (let id = 0; id < EDGES; id++) add(id, id + 1);
  },
  dense(add) {
    for (let from = 0; from < SIDE; from++) for (let to = from + 1; to < SIDE; to++) add(from, to);
  },
  parallel(add) {
    for (let edge = 0; edge < EDGES; edge++) add(edge % 9, (edge % 9) + 1);
  },
  tiny(add) {
    for (let id = 0; id < 9; id++) add(id, id + 1);
  },
};

const highest = (values) => values.reduce((a, b) => Math.max(a, b));
const DEPTH_AND_LAYERS = { star: [1, 2], path: [EDGES, EDGES + 1], dense: [1, SIDE], parallel: [9, 10], tiny: [9, 10] };

function shapeCase([shape, forEachEdge]) {
  const repeats = shape === "tiny" ? sized(20_000) : 1;
  // graphology groups parallel edges as they are added, and then walks nine groups. So here building is timed too.
  const isBuildTimed = shape === "parallel";
  const prepared = (build) => {
    const built = build();
    return isBuildTimed ? build : () => built;
  };
  const millrace = (threads) => async () => {
    const { breadthFirst, Graph, runProcessor, topologicalLayers, weakComponents } = await import("millrace/graph");
    const graphOf = prepared(() => {
      const builder = Graph.builder();
      forEachEdge((from, to) => builder.addEdge(from, to));
      return builder.build();
    });
    const valuesOf = (result, key) => Array.from(result.vertices(), (vertex) => vertex.get(key));
    return {
      async run() {
        const graph = graphOf();
        let results;
        for (let repeat = 0; repeat < repeats; repeat++) {
          results = [];
          for (const processor of [breadthFirst({ source: 0 }), topologicalLayers(), weakComponents()]) {
            results.push(await runProcessor(processor, graph, { threads }));
          }
        }
        return results;
      },
      result: ([depths, layers, components]) => [
        highest(valuesOf(depths, "depth")),
        highest(valuesOf(layers, "layer")) + 1,
        new Set(valuesOf(components, "component")).size,
      ],
    };
  };
  return {
    name: `graph-shape-${shape}`,
    title: `${isBuildTimed ? "building, " : ""}depths, layers and components of a ${shape} graph${repeats > 1 ? `, ${repeats} times` : ""}`,
    expected: [...DEPTH_AND_LAYERS[shape], 1],
    targets: [{ better: 1 }, { better: 1, side: "millrace threads" }],
    sides: {
      millrace: millrace(0),
      "millrace threads": millrace(2),
      async graphology() {
        const { default: Graph } = await import("graphology");
        const { countConnectedComponents } = await import("graphology-components");
        const { topologicalGenerations } = await import("graphology-dag");
        const { bfsFromNode } = await import("graphology-traversal");
        const graphOf = prepared(() => {
          const graph = new Graph({ type: "directed", multi: shape === "parallel" });
          forEachEdge((from, to) => graph.mergeEdge(from, to));
          return graph;
        });
        return () => {
          const graph = graphOf();
          let result;
          for (let repeat = 0; repeat < repeats; repeat++) {
            let deepest = 0;
            bfsFromNode(graph, 0, (id, attributes, depth) => void (deepest = depth));
            result = [deepest, topologicalGenerations(graph).length, countConnectedComponents(graph)];
          }
          return result;
        };
      },
    },
  };
}

export default Object.entries(SHAPES).map(shapeCase);
