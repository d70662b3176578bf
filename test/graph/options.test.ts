import {
  breadthFirst,
  criticalPath,
  Graph,
  labelPropagation,
  pageRank,
  readGraph,
  runProcessor,
  shortestPaths,
  writeGraph,
} from "millrace/graph";
import { expect, test } from "vitest";

test.each([
  ["pageRank", "dampingFactor", pageRank],
  ["breadthFirst", "from", breadthFirst],
  ["shortestPaths", "weights", shortestPaths],
  ["labelPropagation", "rounds", labelPropagation],
  ["criticalPath", "weight", criticalPath],
  ["Graph.from", "after", (options) => Graph.from([], { id: "name", ...options })],
  ["Graph.builder", "undirected", (options) => Graph.builder(options)],
  ["runProcessor", "workers", (options) => runProcessor(pageRank(), Graph.builder().build(), options)],
  ["readGraph", "undirected", (options) => readGraph("edges.csv", options)],
  ["writeGraph", "separator", (options) => writeGraph("-", Graph.builder().build(), options)],
])("%s refuses the unknown option %s", async (name, option, call) => {
  await expect(async () => call({ [option]: "x" })).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: expect.stringContaining(`${name} has no option "${option}"`),
  });
});
