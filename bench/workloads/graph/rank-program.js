import { VertexProgram } from "millrace/graph";

/** PageRank as a user would write it. Round 0 only sends, so 20 updates take 21 rounds. */
export class RankProgram extends VertexProgram {
  output = "rank";
  combiner = "sum";
  aggregators = { stranded: "sum" };

  initial(vertex, graph) {
    return 1 / graph.vertexCount;
  }

  compute(vertex, step) {
    if (step.round > 0) {
      step.value = (0.15 + 0.85 * step.aggregated("stranded")) / step.vertexCount + 0.85 * (step.message ?? 0);
    }
    if (step.round === 20) step.voteToHalt();
    else if (vertex.outDegree === 0) step.aggregate("stranded", step.value);
    else step.sendToSuccessors(step.value / vertex.outDegree);
  }
}
