import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { edgeList } from "./graph/data.js";

const VERTICES = 10_000;
const EDGES = VERTICES * 10;

function links(vertices = VERTICES) {
  const { sources, targets } = edgeList({ vertices });
  return Array.from(sources, (from, edge) => ({ source: `n${from}`, target: `n${targets[edge]}`, weight: from / 4 }));
}

const rows = (separator, vertices) =>
  links(vertices).map(({ source, target, weight }) => [source, target, weight].join(separator));

function addRows(graph, lines, separator) {
  for (const line of lines) {
    const [from, to, weight] = line.split(separator);
    graph.addLink(from, to, Number(weight));
  }
}

/** Each file's text, and how a user would get it into ngraph. */
const FILES = {
  txt: [() => rows(" ").join("\n"), (graph, text) => addRows(graph, text.split("\n"), " ")],
  csv: [
    () => ["source,target,weight", ...rows(",")].join("\n"),
    (graph, text) => addRows(graph, text.split("\n").slice(1), ","),
  ],
  json: [
    () => JSON.stringify({ links: links() }),
    (graph, text) => JSON.parse(text).links.forEach((link) => graph.addLink(link.source, link.target, link)),
  ],
};

const reading =
  (name) =>
  async ({ dir }) => {
    const { readGraph } = await import("millrace/graph");
    return async () => (await readGraph(join(dir, name))).edgeCount;
  };

const readCase = ([extension, [makeText, addTo]]) => ({
  name: `graph-read-${extension}`,
  title: `read 100k weighted edges with text ids from a .${extension} file`,
  setUp: ({ dir }) => writeFileSync(join(dir, `g.${extension}`), makeText()),
  expected: EDGES,
  targets: [{ better: 1 }],
  sides: {
    millrace: reading(`g.${extension}`),
    async ngraph({ dir }) {
      const { default: createGraph } = await import("ngraph.graph");
      return () => {
        const graph = createGraph();
        addTo(graph, readFileSync(join(dir, `g.${extension}`), "utf8"));
        return graph.getLinksCount();
      };
    },
  },
});

const growth = {
  name: "graph-read-growth",
  title: "read an edge list of 1M edges, and one of 100k",
  setUp({ dir }) {
    writeFileSync(join(dir, "small.txt"), rows(" ").join("\n"));
    writeFileSync(join(dir, "large.txt"), rows(" ", VERTICES * 10).join("\n"));
  },
  check(edges, context, side) {
    if (edges !== (side === "millrace" ? EDGES * 10 : EDGES)) throw new Error(`Read ${edges} edges`);
  },
  // Somewhat over ten, since the larger graph no longer fits the cache.
  targets: [{ within: 13, against: "baseline a tenth" }],
  sides: { millrace: reading("large.txt"), "baseline a tenth": reading("small.txt") },
};

const write = {
  name: "graph-write-json",
  title: "write 100k weighted edges as graphology's JSON",
  expected: EDGES,
  targets: [{ better: 1 }],
  sides: {
    async millrace({ dir }) {
      const { Graph, writeGraph } = await import("millrace/graph");
      const builder = Graph.builder();
      for (const { source, target, weight } of links()) builder.addEdge(source, target, { weight });
      const graph = builder.build();
      return writing(dir, (path) => writeGraph(path, graph, { format: "graphology" }));
    },
    async graphology({ dir }) {
      const { default: Graph } = await import("graphology");
      const graph = new Graph({ type: "directed" });
      for (const { source, target, weight } of links()) graph.mergeEdge(source, target, { weight });
      return writing(dir, (path) => writeFileSync(path, JSON.stringify(graph.export())));
    },
  },
};

function writing(dir, save) {
  const path = join(dir, "g.json");
  return { run: () => save(path), result: () => JSON.parse(readFileSync(path, "utf8")).edges.length };
}

export default [...Object.entries(FILES).map(readCase), growth, write];
