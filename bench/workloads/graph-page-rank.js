import { graphOf, sampleOf, VERTICES } from "./graph/data.js";
import { builtIn, check, ranksIn, reference } from "./graph/ranks.js";

export default {
  name: "graph-page-rank",
  title: "PageRank, 20 rounds, on 200k vertices and 2M edges",
  setUp: () => reference(VERTICES),
  check,
  nodeOptions: ["--max-old-space-size=4096"],
  targets: [{ better: 8 }, { better: 5, side: "millrace VertexProgram" }],
  sides: {
    millrace: builtIn(VERTICES, 0),
    async "millrace VertexProgram"() {
      const { runProcessor } = await import("millrace/graph");
      const { RankProgram } = await import("./graph/rank-program.js");
      const graph = await graphOf("millrace");
      return { run: () => runProcessor(new RankProgram(), graph), result: ranksIn };
    },
    async ngraph({ tolerance }) {
      const { default: pageRank } = await import("ngraph.pagerank");
      const graph = await graphOf("ngraph");
      return { run: () => pageRank(graph, 0.85, tolerance), result: (ranks) => sampleOf((id) => ranks[id]) };
    },
    async graphology({ tolerance }) {
      const { default: pageRank } = await import("graphology-metrics/centrality/pagerank.js");
      const graph = await graphOf("graphology");
      const options = { getEdgeWeight: null, tolerance: tolerance / VERTICES };
      return { run: () => pageRank(graph, options), result: (ranks) => sampleOf((id) => ranks[id]) };
    },
  },
};
