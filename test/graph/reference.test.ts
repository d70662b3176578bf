// Results that others computed: LDBC Graphalytics, WfCommons workflows and SNAP graphs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  type AnyProcessor,
  breadthFirst,
  clustering,
  criticalPath,
  Graph,
  labelPropagation,
  pageRank,
  readGraph,
  shortestPaths,
  strongComponents,
  topologicalLayers,
  weakComponents,
} from "millrace/graph";
import { describe, expect, test } from "vitest";
import { runOn, valuesOf } from "./samples.js";

const data = process.env.MILLRACE_TEST_DATA;
const textOf = (...path: string[]) => readFileSync(join(data!, ...path), "utf8");
const rowsOf = (file: string) =>
  textOf("graphalytics", file)
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/).map(Number));

function fromAdjacency(file: string, directed: boolean) {
  const builder = Graph.builder({ directed });
  for (const [id, ...neighbours] of rowsOf(file)) {
    builder.addVertex(id);
    for (const neighbour of neighbours) if (directed || id <= neighbour) builder.addEdge(id, neighbour);
  }
  return builder.build();
}

function fromLists(stem: string, directed: boolean) {
  const builder = Graph.builder({ directed });
  for (const [id] of rowsOf(`${stem}.v`)) builder.addVertex(id);
  for (const [from, to, weight] of rowsOf(`${stem}.e`)) builder.addEdge(from, to, { weight });
  return builder.build();
}

const SETS = [
  { set: "dir", directed: true, source: 1, ranking: 14, labelling: 5 },
  { set: "undir", directed: false, source: 1, ranking: 26, labelling: 5 },
  { set: "example-directed", directed: true, source: 1, ranking: 2, labelling: 2 },
  { set: "example-undirected", directed: false, source: 2, ranking: 2, labelling: 2 },
];
const exact = () => 0;
const relative = (expected: number) => expected * 1e-4;
const ALGORITHMS: [string, string, (set: (typeof SETS)[0]) => AnyProcessor, (expected: number) => number][] = [
  ["bfs", "depth", ({ source }) => breadthFirst({ source }), exact],
  ["sssp", "distance", ({ source }) => shortestPaths({ source, weight: "weight" }), relative],
  ["pr", "rank", ({ ranking }) => pageRank({ iterations: ranking }), relative],
  ["cdlp", "label", ({ labelling }) => labelPropagation({ iterations: labelling }), exact],
  ["wcc", "component", weakComponents, exact],
  ["lcc", "clustering", clustering, () => 1e-6],
];

describe.skipIf(!data).each([0, 2])("with %i threads", (threads) => {
  describe.each(ALGORITHMS)("Graphalytics %s", (name, key, make, margin) => {
    test.each(SETS)("$set", async (parameters) => {
      const { set, directed } = parameters;
      const isExample = set.startsWith("example");
      const input = isExample ? `example/${set}` : `${name}/${set}-input`;
      const graph = isExample || name === "sssp" ? fromLists(input, directed) : fromAdjacency(input, directed);
      const rows = rowsOf(isExample ? `${input}-${name.toUpperCase()}` : `${name}/${set}-output`);
      const result = (await runOn(threads, make(parameters), graph)) as Graph;
      expect(result.vertexCount).toBe(rows.length);
      for (const [id, expected] of rows) {
        const found = result.vertex(id).get(key) as number;
        if (expected >= 2 ** 63) expect(found).toBe(Infinity);
        else expect(Math.abs(found - expected), `vertex ${id}`).toBeLessThanOrEqual(margin(expected));
      }
    });
  });

  const workflows = [
    "epigenomics-small",
    "montage-small",
    "rnaseq",
    "montage-large",
    "1000genome",
    "epigenomics-large",
  ];
  test.each(workflows)("the critical path and levels of %s", async (name) => {
    const expected = JSON.parse(textOf("workflows", "expected.json"))[name];
    const stem = join(data!, "workflows", name);
    const graph = await readGraph(`${stem}.edges.csv`, { vertices: `${stem}.tasks.csv` });
    const result = await runOn(threads, criticalPath({ duration: "seconds" }), graph);
    expect(result.get("length")).toBeCloseTo(expected.critical_path_seconds, 6);
    expect(result.get("path")).toEqual(expected.critical_path);
    const layers = valuesOf(await runOn(threads, topologicalLayers(), graph), "layer");
    expect(Math.max(...layers) + 1).toBe(expected.levels);
  });

  test.each(["edgelists/p2p-Gnutella08.txt", "edgelists/wiki-Vote.txt"])("components and ranks of %s", async (file) => {
    const expected = JSON.parse(textOf("graphs", "expected.json"))[file];
    const graph = await readGraph(join(data!, "graphs", file));
    const countAndLargest = async (processor: AnyProcessor) => {
      const sizes = new Map<unknown, number>();
      for (const id of valuesOf(await runOn(threads, processor, graph), "component")) {
        sizes.set(id, (sizes.get(id) ?? 0) + 1);
      }
      return [sizes.size, Math.max(...sizes.values())];
    };
    expect([graph.vertexCount, graph.edgeCount]).toEqual([expected.nodes, expected.edges]);
    expect(await countAndLargest(weakComponents())).toEqual([expected.wcc, expected.largest_wcc]);
    expect(await countAndLargest(strongComponents())).toEqual([expected.scc, expected.largest_scc]);
    const ranked = [...(await runOn(threads, pageRank(), graph)).vertices()];
    const top = ranked.sort((a, b) => b.get("rank") - a.get("rank")).slice(0, 5);
    expect(top.map((vertex) => [vertex.id, vertex.get("rank")])).toEqual(
      expected.pagerank_top5.map(([id, rank]: number[]) => [id, expect.closeTo(rank, 9)]),
    );
  });
});
