import { checkRanks, graphOf, referenceRanks, sampleOf } from "./data.js";

const ROUNDS = 20;

export function reference(vertices, shape) {
  const { ranks, changes } = referenceRanks(ROUNDS, vertices, shape);
  // The peers stop only on a tolerance. This one makes them stop after exactly the last round.
  return { expected: sampleOf((id) => ranks[id]), tolerance: Math.sqrt(changes.at(-2) * changes.at(-1)) };
}

export const ranksIn = (graph) => sampleOf((id) => graph.vertex(id).get("rank"));
export const check = (sample, { expected }) => checkRanks(sample, expected);

export const builtIn = (vertices, threads, shape) => async () => {
  const { pageRank, runProcessor } = await import("millrace/graph");
  const graph = await graphOf("millrace", { vertices, shape });
  return { run: () => runProcessor(pageRank({ iterations: ROUNDS }), graph, { threads }), result: ranksIn };
};
