import fc from "fast-check";
import {
  type AnyProcessor,
  breadthFirst,
  clustering,
  criticalPath,
  type CycleError,
  Graph,
  labelPropagation,
  pageRank,
  runProcessor,
  shortestPaths,
  strongComponents,
  topologicalLayers,
  weakComponents,
} from "millrace/graph";
import { describe, expect, test } from "vitest";
import { ComponentRecorder, HighestNeighbour, Hops, Ranks } from "./fixtures/processors.js";
import { graphOf, pathOf, project, runOn, scattered, smallGraphs, valuesOf } from "./samples.js";

const run = async (processor: AnyProcessor, graph: Graph, key: string) =>
  valuesOf(await runProcessor(processor, graph), key);

type Sample = typeof smallGraphs extends fc.Arbitrary<infer T> ? T : never;
const forAll = (check: (sample: Sample) => Promise<void>) =>
  fc.assert(fc.asyncProperty(smallGraphs, check), { seed: 4, numRuns: 200 });

/** Floyd and Warshall's table of distances. */
function distances(ids: number[], arcs: number[][], weighted = false) {
  const table = ids.map((a) => ids.map((b): number => (a === b ? 0 : Infinity)));
  for (const [a, b, weight] of arcs) table[a][b] = Math.min(table[a][b], weighted ? weight : 1);
  for (const via of ids) {
    for (const a of ids) for (const b of ids) table[a][b] = Math.min(table[a][b], table[a][via] + table[via][b]);
  }
  return table;
}

describe("on random graphs, each agrees with its definition", () => {
  test("depths and distances", () =>
    forAll(async ({ ids, arcs, graph }) => {
      expect(await run(breadthFirst({ source: 0 }), graph, "depth")).toEqual(distances(ids, arcs)[0]);
      expect(await run(new Hops(), graph, "hops")).toEqual(distances(ids, arcs)[0]);
      expect(await run(shortestPaths({ source: 0 }), graph, "distance")).toEqual(distances(ids, arcs, true)[0]);
    }));

  test("components", () =>
    forAll(async ({ ids, arcs, graph }) => {
      const smallest = (table: number[][]) => ids.map((a) => ids.find((b) => table[a][b] + table[b][a] < Infinity)!);
      const weak = smallest(distances(ids, [...arcs, ...arcs.map(([a, b]) => [b, a])]));
      const strong = smallest(distances(ids, arcs));
      expect(await run(weakComponents(), graph, "component")).toEqual(weak);
      expect(await run(new HighestNeighbour(), graph, "value")).toEqual(weak.map((id) => -1 - id));
      expect(await run(strongComponents(), graph, "component")).toEqual(strong);
      const order = (await runProcessor(new ComponentRecorder(), graph)).get("visits") as number[];
      expect(order.toSorted((a, b) => a - b)).toEqual(ids);
      expect(arcs.filter(([a, b]) => strong[a] !== strong[b] && order.indexOf(a) > order.indexOf(b))).toEqual([]);
    }));

  test("clustering", () =>
    forAll(async ({ ids, arcs, graph }) => {
      const linked = (a: number, b: number) => a !== b && arcs.some(([from, to]) => from === a && to === b);
      const expected = ids.map((id) => {
        const near = ids.filter((other) => linked(id, other) || linked(other, id));
        const links = near.flatMap((a) => near.filter((b) => linked(a, b))).length;
        return links && links / (near.length * (near.length - 1));
      });
      expect(await run(clustering(), graph, "clustering")).toEqual(expected);
    }));

  test("ranks sum to one, and a user's program finds the same", () =>
    forAll(async ({ graph }) => {
      const ranks = await run(pageRank({ iterations: 10 }), graph, "rank");
      expect(ranks.reduce((sum, rank) => sum + rank)).toBeCloseTo(1, 12);
      expect(await run(new Ranks(), graph, "value")).toEqual(ranks.map((rank) => expect.closeTo(rank, 12)));
    }));

  test("layers, or else a real cycle", () =>
    forAll(async ({ ids, arcs, graph }) => {
      const table = distances(ids, arcs);
      const outcome = await run(topologicalLayers(), graph, "layer").catch((error: CycleError) => error);
      expect(Array.isArray(outcome)).toBe(arcs.every(([a, b]) => table[b][a] === Infinity));
      if (Array.isArray(outcome)) {
        const layerOf = (id: number) => Math.max(0, ...arcs.filter(([, b]) => b === id).map(([a]) => outcome[a] + 1));
        expect(outcome).toEqual(ids.map(layerOf));
        return;
      }
      const { cycle } = outcome;
      expect(new Set(cycle).size).toBe(Math.max(1, cycle.length));
      const isArc = (from: unknown, at: number) =>
        arcs.some(([a, b]) => a === from && b === cycle[(at + 1) % cycle.length]);
      expect(cycle.every(isArc)).toBe(true);
    }));
});

test("the critical path runs from a first task to a last, through tasks that take no time", async () => {
  const tasks = [
    { id: "start", seconds: "0" },
    { id: "slow", seconds: "2.5", needs: "start" },
    { id: "quick", seconds: 1, needs: "start" },
    { id: "end", seconds: 0, needs: ["quick", "slow"] },
  ];
  const result = await runProcessor(
    criticalPath({ duration: "seconds" }),
    Graph.from(tasks, { id: "id", needs: "needs" }),
  );
  expect(result.properties).toEqual({ length: 2.5, path: ["start", "slow", "end"] });
});

test("labels tie to the smallest number, however it is spelled", async () => {
  const graph = Graph.builder().addEdge("10", "hub").addEdge("9", "hub").addEdge("a", "hub").build();
  expect((await runProcessor(labelPropagation({ iterations: 1 }), graph)).vertex("hub").get("label")).toBe("9");
});

test.each([2048, 5001])("pageRank agrees with a user's program on %i vertices", async (count) => {
  const graph = scattered(count, 3 * count);
  const ranks = await run(pageRank({ iterations: 10 }), graph, "rank");
  expect(await run(new Ranks(), graph, "value")).toEqual(ranks.map((rank) => expect.closeTo(rank, 15)));
});

test("pageRank stops at its tolerance, and says so if it never can", async () => {
  const graph = Graph.builder().addEdge(0, 1).addEdge(1, 2).addEdge(2, 1).build();
  const rounds = async (processor: AnyProcessor) => {
    let last = 0;
    await runProcessor(processor, graph, { onProgress: ({ cycle }) => (last = cycle) });
    return last;
  };
  // Here the change in round n is 2/3 × 0.85^n.
  expect(await rounds(pageRank())).toBe(126);
  expect(await rounds(pageRank({ tolerance: 0.1, iterations: 50 }))).toBe(12);
  expect(await rounds(pageRank({ iterations: 300 }))).toBe(300);
  expect(await run(pageRank({ iterations: 0 }), graph, "rank")).toEqual([1 / 3, 1 / 3, 1 / 3]);
  await expect(rounds(pageRank({ damping: 1 }))).rejects.toMatchObject({ code: "NOT_CONVERGED" });
});

test.each([0, 2])("an empty graph gives an empty result with %i threads", async (threads) => {
  const all = [
    pageRank,
    weakComponents,
    strongComponents,
    labelPropagation,
    clustering,
    topologicalLayers,
    criticalPath,
  ];
  for (const make of all) {
    expect((await runOn(threads, make(), graphOf([]))).vertexCount).toBe(0);
  }
});

test("bad options and bad data say what is wrong", async () => {
  const weighing = (weight: unknown) =>
    Graph.builder().addEdge("a", "b", { km: 1 }).addEdge("c", "d", { km: weight }).build();
  const route = (graph: Graph, weight = "km") => runProcessor(shortestPaths({ source: "a", weight }), graph);
  await expect(route(weighing(-2))).rejects.toThrow("The edge from 'c' to 'd' has a negative km, -2");
  await expect(route(weighing("far"))).rejects.toThrow(/km 'far', which is not a number/);
  await expect(route(weighing(undefined))).rejects.toThrow(/'c' to 'd' has no km/);
  await expect(route(weighing(1), "miles")).rejects.toThrow("No edge has the property 'miles': they have 'km'");
  await expect(runProcessor(breadthFirst({ source: "z" }), project)).rejects.toThrow(/Unknown vertex 'z'/);
  await expect(runProcessor(criticalPath({ duration: "s" }), project)).rejects.toThrow(
    /No vertex has the property 's'/,
  );
  expect(() => pageRank({ damping: 85 })).toThrow("pageRank needs damping to be from 0 to 1, but got 85");
  expect(() => labelPropagation({ iterations: 1.5 })).toThrow(/iterations to be a whole number/);
  expect(() => breadthFirst({} as never)).toThrow(/source to be the id of a vertex/);
});

test("an edge counts 1 only if no edge holds anything that could be its length", async () => {
  const distances = (first?: object, second = first) =>
    run(
      shortestPaths({ source: 1 }),
      Graph.builder()
        .addEdge(1, 2, { ...first })
        .addEdge(2, 3, { ...second })
        .build(),
      "distance",
    );
  expect(await distances()).toEqual([0, 1, 2]);
  expect(await distances({ id: 4, label: "A1", color: "#00ff00" })).toEqual([0, 1, 2]);
  expect(await distances({ weight: 2, km: 5 })).toEqual([0, 2, 4]);
  for (const km of [5, "5", "1,5", "12 km"]) {
    await expect(distances({ km: "unknown" }, { km })).rejects.toThrow(/No edge has a weight, but they have 'km'/);
  }
  await expect(distances({ weight: 2 }, {})).rejects.toThrow("The edge from 2 to 3 has no weight");
});

// Work that grew with the square of these sizes would not end within the test's time.
describe("extreme shapes", () => {
  const MILLION = 1_000_000;

  test("a path of a million vertices overflows no stack", async () => {
    const path = pathOf(MILLION).withVertexProperty("duration", new Float64Array(MILLION).fill(1));
    const atEnd = async (processor: AnyProcessor, key: string) =>
      ((await runProcessor(processor, path)) as Graph).vertex(MILLION - 1).get(key);
    expect(await atEnd(breadthFirst({ source: 0 }), "depth")).toBe(MILLION - 1);
    expect(await atEnd(shortestPaths({ source: 0 }), "distance")).toBe(MILLION - 1);
    expect(await atEnd(topologicalLayers(), "layer")).toBe(MILLION - 1);
    expect(await atEnd(strongComponents(), "component")).toBe(MILLION - 1);
    expect(await atEnd(weakComponents(), "component")).toBe(0);
    expect((await runProcessor(criticalPath(), path)).get("path").length).toBe(MILLION);
  });

  test("a ring of a million is one component, and its cycle error stays short", async () => {
    const builder = Graph.builder();
    for (let id = 0; id < MILLION; id++) builder.addEdge(id, (id + 1) % MILLION);
    const ring = builder.build();
    expect((await runProcessor(strongComponents(), ring)).vertex(MILLION - 1).get("component")).toBe(0);
    const error = await runProcessor(topologicalLayers(), ring).catch((thrown) => thrown);
    expect(error.cycle.length).toBe(MILLION);
    expect(error.message).toMatch(/^The graph has a cycle: 0 → 1 → .{0,60} → \(999988 more\) → 0\.$/);
  });

  test.each([true, false])("a star takes linear time (directed: %s)", async (directed) => {
    const leaves = 300_000;
    const builder = Graph.builder({ directed }).addEdge(1, 2);
    for (let leaf = 1; leaf <= leaves; leaf++) builder.addEdge(0, leaf).addEdge(leaf, 0);
    const star = builder.build();
    const hub = (await runProcessor(clustering(), star)).vertex(0);
    expect(hub.get("clustering")).toBe((directed ? 1 : 2) / (leaves * (leaves - 1)));
    expect((await runProcessor(labelPropagation({ iterations: 1 }), star)).vertex(0).get("label")).toBe(1);
    expect((await runProcessor(weakComponents(), star)).vertex(leaves).get("component")).toBe(0);
  });
});
