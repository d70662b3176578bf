import { graphOf, sampleOf, SHAPES, VERTICES } from "./graph/data.js";
import { builtIn, check, ranksIn, reference } from "./graph/ranks.js";

const rankCase = (shape) => ({
  name: `graph-page-rank-${shape}`,
  group: "graph-page-rank",
  title: `PageRank, 20 rounds, on a ${shape} graph of 200k vertices`,
  setUp: () => reference(VERTICES, shape),
  check,
  nodeOptions: ["--max-old-space-size=4096"],
  targets: [{ better: 14 }, { better: 5, side: "millrace VertexProgram" }],
  sides: {
    millrace: builtIn(VERTICES, 0, shape),
    async "millrace VertexProgram"() {
      const { runProcessor } = await import("millrace/graph");
      const { RankProgram } = await import("./graph/rank-program.js");
      const graph = await graphOf("millrace", { shape });
      return { run: () => runProcessor(new RankProgram(), graph), result: ranksIn };
    },
    async ngraph({ tolerance }) {
      const { default: pageRank } = await import("ngraph.pagerank");
      const graph = await graphOf("ngraph", { shape });
      return { run: () => pageRank(graph, 0.85, tolerance), result: (ranks) => sampleOf((id) => ranks[id]) };
    },
    async graphology({ tolerance }) {
      const { default: pageRank } = await import("graphology-metrics/centrality/pagerank.js");
      const graph = await graphOf("graphology", { shape });
      const options = { getEdgeWeight: null, tolerance: tolerance / VERTICES };
      return { run: () => pageRank(graph, options), result: (ranks) => sampleOf((id) => ranks[id]) };
    },
  },
});

export default Object.keys(SHAPES).map(rankCase);
