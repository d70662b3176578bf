import { builders, edgeList, VERTICES } from "./graph/data.js";

const SIZES = {
  millrace: (graph) => [graph.vertexCount, graph.edgeCount],
  ngraph: (graph) => [graph.getNodesCount(), graph.getLinksCount()],
  graphology: (graph) => [graph.order, graph.size],
};

function buildCase(name, title, makeEdges, targets) {
  const side = (library) => async () => {
    const build = await builders[library]();
    const edges = makeEdges();
    return { run: () => build(edges), result: SIZES[library] };
  };
  const sides = Object.fromEntries(Object.keys(builders).map((library) => [library, side(library)]));
  return {
    name,
    title,
    targets,
    sides,
    expected: [VERTICES, VERTICES * 10],
    nodeOptions: ["--max-old-space-size=4096"],
  };
}

function namedEdges() {
  const names = Array.from({ length: VERTICES }, (_, id) => `page-${id}`);
  const { sources, targets } = edgeList();
  return { sources: Array.from(sources, (id) => names[id]), targets: Array.from(targets, (id) => names[id]) };
}

const targets = [{ better: 20 }, { better: 10, metric: "keptMemory" }];

export default [
  buildCase("graph-build", "build a graph of 200k vertices and 2M edges", edgeList, targets),
  buildCase("graph-text-build", "build the same graph with text ids", namedEdges, targets),
];
