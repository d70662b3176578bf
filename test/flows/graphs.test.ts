import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { flow, node, run, start, type Flow, type VertexInput } from "millrace";
import { buildGraph, CycleError, Graph, pageRank, runProcessor, topologicalLayers } from "millrace/graph";
import { describe, expect, it } from "vitest";
import { fail, failureOf, same, upTo } from "./support.js";

const graphOf = (needs: Record<string, string[]>) =>
  Graph.from(Object.keys(needs), { id: same, needs: (id) => needs[id] });
const over = (graph: any, fn: (input: VertexInput<any, any>) => unknown, options?: object) =>
  run(flow("tasks").graphJoin(() => graph, node("task", fn), options));

describe("graphJoin", () => {
  it("gives an empty Map for an empty graph", async () => {
    expect(await over(graphOf({}), same)).toEqual(new Map());
  });

  it("starts the longest remaining path first, counted in vertices or by a duration", async () => {
    const builder = Graph.builder({ directed: true });
    for (const [id, seconds] of Object.entries({ lone: 9, a: 1, b: 2, c: 3 })) builder.addVertex(id, { seconds });
    builder.addEdge("a", "b");
    builder.addEdge("b", "c");
    const graph = builder.build();
    const order = async (duration?: string) => {
      const started: string[] = [];
      await over(graph, ({ vertex }) => started.push(vertex.id), { concurrency: 1, duration });
      return started.slice(0, 2);
    };
    expect([await order(), await order("seconds")]).toEqual([
      ["a", "b"],
      ["lone", "a"],
    ]);
  });

  it("gives each successor its own copy of a result", async () => {
    const extend = ({ vertex, inputs }: any) => ((inputs.get("a") ?? []).push(vertex.id), inputs.get("a") ?? ["a"]);
    const results = await over(graphOf({ a: [], b: ["a"], c: ["a"] }), extend);
    expect(Object.fromEntries(results)).toEqual({ a: ["a"], b: ["a", "b"], c: ["a", "c"] });
  });

  it("leaves out a vertex with no result, and still runs its successors", async () => {
    const child = flow<VertexInput<any>>("task")
      .filter("keep", ({ vertex }) => vertex.id !== "a")
      .step("count", ({ inputs }) => inputs.size);
    expect(await run(flow("tasks").graphJoin(() => graphOf({ a: [], b: ["a"] }), child))).toEqual(new Map([["b", 0]]));
  });

  it("runs a vertex once however many parallel edges lead to it", async () => {
    const builder = Graph.builder({ directed: true });
    for (let edges = 0; edges < 3; edges++) builder.addEdge("a", "b");
    const started: string[] = [];
    await over(builder.build(), ({ vertex }) => started.push(vertex.id));
    expect(started).toEqual(["a", "b"]);
  });

  it("starts nothing after a failure", async () => {
    const started: string[] = [];
    const task = ({ vertex }: any) => (started.push(vertex.id), fail("no"));
    await failureOf(over(graphOf({ a: [], b: ["a"], c: [] }), task, { concurrency: 1 }));
    expect(started).toEqual(["a"]);
  });

  it("refuses a cycle, and shows it, before any vertex runs", async () => {
    const { cause } = await failureOf(over(graphOf({ free: [], a: ["b"], b: ["a"] }), () => fail("ran")));
    expect(cause).toBeInstanceOf(CycleError);
    expect(new Set((cause as CycleError).cycle)).toEqual(new Set(["a", "b"]));
  });

  it("walks a path of two hundred thousand vertices", async () => {
    const builder = Graph.builder({ directed: true });
    for (const n of upTo(199_999)) builder.addEdge(n, n + 1);
    const results = await over(builder.build(), ({ vertex, inputs }) => (inputs.get(vertex.id - 1) ?? 0) + 1);
    expect(results.get(199_999)).toBe(200_000);
  });

  const data = process.env.MILLRACE_TEST_DATA;
  const workflows = [
    "epigenomics-small",
    "montage-small",
    "rnaseq",
    "montage-large",
    "1000genome",
    "epigenomics-large",
  ];

  it.skipIf(!data).each(workflows)(
    "works out the critical path of the %s workflow, one task at a vertex",
    async (name) => {
      const read = (file: string) => readFileSync(join(data!, "workflows", file), "utf8");
      const rows = (table: string) =>
        read(`${name}.${table}.csv`)
          .trim()
          .split("\n")
          .slice(1)
          .map((row) => row.split(","));
      const builder = Graph.builder({ directed: true });
      for (const [id, seconds] of rows("tasks")) builder.addVertex(id, { seconds: Number(seconds) });
      for (const [from, to] of rows("edges")) builder.addEdge(from, to);
      let calls = 0;
      const finishTime = ({ vertex, inputs }: VertexInput<any, number>) => (
        calls++,
        setImmediate(Math.max(0, ...inputs.values()) + vertex.get("seconds"))
      );
      const ends = await over(builder.build(), finishTime, { duration: "seconds" });
      const expected = JSON.parse(read("expected.json"))[name];
      expect([calls, ends.size]).toEqual([expected.tasks, expected.tasks]);
      expect(Math.max(...(ends.values() as Iterable<number>))).toBeCloseTo(expected.critical_path_seconds, 6);
    },
  );
});

describe("a processor as a step", () => {
  it("serves many flows at once, each with its own graph", async () => {
    const path = (length: number) =>
      graphOf(Object.fromEntries(upTo(length).map((n) => [`v${n}`, n ? [`v${n - 1}`] : []])));
    const ranks = flow<number[]>("ranks").mapJoin(same, (f) => f.step("path", path).step("rank", pageRank()));
    const top = (graph: any) => graph.vertex("v1").get("rank");
    const alone = [];
    for (const length of [2, 3, 4]) alone.push(top(await runProcessor(pageRank(), path(length))));
    expect((await run(ranks, [2, 3, 4])).map(top)).toEqual(alone);
  });

  it("stands between a collector that builds a graph and a flow at each vertex", async () => {
    const layers = flow<string[]>("layers")
      .mapJoin(
        same,
        node("edge", ([from, to]: string) => ({ from, to })),
        { into: buildGraph() },
      )
      .step("layer", topologicalLayers())
      .graphJoin(same, (f) => f.step("read", ({ vertex }) => vertex.get("layer")));
    expect(Object.fromEntries(await run(layers, ["ab", "bc", "ac"]))).toEqual({ a: 0, b: 1, c: 2 });
  });
});

describe("toGraph", () => {
  const page: Flow<string, string> = flow<string>("page")
    .step("fetch", same)
    .mapDispatch(
      () => [],
      () => page,
    );
  const crawl = flow<string>("crawl")
    .gather((url) => [url], page)
    .forkJoin({ a: node("size", same) });

  it("draws each arrow as solid or dashed, crossed or not, with recursion folded", () => {
    const arrows = [...crawl.toGraph().vertices()]
      .flatMap((vertex) => vertex.outEdges())
      .filter((edge) => edge.get("arrow") !== "next")
      .map((edge) => [edge.from.type, edge.to.get("address"), edge.get("arrow"), edge.get("crossed")]);
    expect(arrows).toEqual([
      ["gather", "crawl/page/fetch", "dispatched", true],
      ["forkJoin", "crawl/a/size", "dependent", false],
      ["mapDispatch", "crawl/page/fetch", "dispatched", true],
    ]);
  });

  it("has a vertex for each node of the stats", async () => {
    const handle = start(crawl, "url");
    await handle.done;
    const { nodes } = handle.stats();
    expect(nodes).toHaveLength(5);
    expect(nodes.map(({ id }) => crawl.toGraph().vertex(id).get("address"))).toEqual(nodes.map(({ node }) => node));
  });
});
