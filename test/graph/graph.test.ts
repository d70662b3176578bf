import fc from "fast-check";
import { ThreadPoolScheduler } from "millrace/components";
import { buildGraph, type Edge, Graph, type Id, StateError, type Vertex } from "millrace/graph";
import { afterAll, describe, expect, expectTypeOf, test } from "vitest";
import { contentsOf, graphOf, project } from "./samples.js";

const idsOf = (vertices: Iterable<Vertex<any, any>>) => Array.from(vertices, ({ id }) => id);

describe("a Graph", () => {
  test("has typed vertices, and typed properties on vertices, edges and itself", () => {
    const graph = Graph.builder<{ size: number }, { via: string }, { name: string }>({ properties: { name: "map" } })
      .addEdge("a", "b", { via: "road" })
      .addVertex("a", { size: 3 }, { type: "town" })
      .build();
    expectTypeOf(graph.vertex("a").get("size")).toEqualTypeOf<number>();
    expect(contentsOf(graph)).toEqual({
      directed: true,
      properties: { name: "map" },
      vertices: [
        { id: "a", type: "town", properties: { size: 3 } },
        { id: "b", properties: {} },
      ],
      edges: [{ from: "a", to: "b", properties: { via: "road" } }],
    });
    expect(graph.vertex("b").inEdges()[0].get("via")).toBe("road");
  });

  test.each([
    [true, [2, 2, 1], [3, 1]],
    [false, [2, 2, 3, 1], [2, 2, 3, 1]],
  ])("keeps parallel edges and self-loops (directed: %s)", (directed, successors, predecessors) => {
    const graph = Graph.builder({ directed }).addEdge(1, 2).addEdge(1, 2).addEdge(3, 1).addEdge(1, 1).build();
    const vertex = graph.vertex(1);
    expect(graph.edgeCount).toBe(4);
    expect([idsOf(vertex.successors()), idsOf(vertex.predecessors())]).toEqual([successors, predecessors]);
    expect([vertex.outDegree, vertex.inDegree]).toEqual([successors.length, predecessors.length]);
    expect(vertex.outEdges().map(({ index }) => index)).toEqual(directed ? [0, 1, 3] : [0, 1, 2, 3]);
  });

  test("is not changed by its builder, by arrays that it was given, or by deriving another", () => {
    const builder = Graph.builder().addVertex("a", { note: "first" }).addEdge("a", "b");
    const scores = [1, 2];
    const graph = builder.build().withVertexProperty("score", scores);
    const before = contentsOf(graph);
    builder.addVertex("a", { note: "second" }, { type: "late" }).addEdge("b", "c").setProperties({ late: true });
    scores[0] = 9;
    graph.withVertexProperty("score", () => 0).withProperties({ more: 1 });
    expect(contentsOf(graph)).toEqual(before);
    expect(graph.has("c")).toBe(false);
  });

  test("gives vertices that stay valid if kept", () => {
    expect(idsOf([...project.vertices()])).toEqual(["ship", "review", "build", "plan", 7]);
  });

  test("takes a number and its plain spelling for one id, and other spellings for others", () => {
    const graph = Graph.builder().addEdge("007", "7").addEdge(7, "7.0").addEdge("-0", 0).build();
    expect(idsOf(graph.vertices())).toEqual(["007", "7", "7.0", "-0", 0]);
    expect([graph.vertex(7).index, graph.vertex("0").index]).toEqual([1, 4]);
    expect(() => graph.vertex(8)).toThrow(/Unknown vertex 8/);
    expect(() => graph.vertexAt(5)).toThrow(/No vertex has index 5/);
  });

  test("tells ids apart exactly as their text does", () => {
    const numbers = fc.oneof(
      fc.integer({ min: -3, max: 300 }),
      fc.maxSafeInteger(),
      fc.double({ noNaN: true, noDefaultInfinity: true }),
    );
    const id = fc.oneof(
      numbers,
      numbers.map(String),
      fc.stringMatching(/^[-+0-9.e]{0,3}$/),
      fc.stringMatching(/^900719925474099\d$/),
    );
    const holds = (ids: Id[]) => {
      const builder = Graph.builder();
      ids.forEach((each, at) => (at % 200 === 0 ? builder.addVertex(each) : builder.addEdge(ids[at - 1], each)));
      const graph = builder.build();
      const texts = [...new Set(ids.map(String))];
      expect(idsOf(graph.vertices()).map(String)).toEqual(texts);
      expect(Array.from(graph.edges(), ({ to }) => String(to.id))).toEqual(ids.filter((_, at) => at % 200).map(String));
      expect(ids.map((each) => graph.vertex(each).index)).toEqual(ids.map((each) => texts.indexOf(String(each))));
    };
    fc.assert(fc.property(fc.array(id, { maxLength: 400, size: "max" }), holds), { seed: 4 });
  });

  test("finds ids that share a long start, also after one that does not", () => {
    const pages = Array.from({ length: 6000 }, (_, page) => `https://example.org/pages/${page}`);
    const ids = [...pages, "https://example.org/", "https://example.com/pages/1", "", ...pages.toReversed()];
    const builder = Graph.builder();
    for (const id of ids) builder.addEdge(pages[0], id);
    const graph = builder.build();
    expect(graph.vertexCount).toBe(6003);
    expect(Array.from(graph.edges(), ({ to }) => to.id)).toEqual(ids);
    expect(graph.has("https://example.net/pages/1")).toBe(false);
  });

  test("holds a different property on each of many vertices", () => {
    const builder = Graph.builder();
    for (let id = 0; id < 50_000; id++) builder.addVertex(id, { [`key${id}`]: id });
    expect(builder.build().vertex(40_000).properties).toEqual({ key40000: 40_000 });
  });

  test("treats __proto__ and constructor as ordinary names", () => {
    const properties = JSON.parse('{ "__proto__": { "polluted": true } }');
    const graph = Graph.builder({ properties }).addVertex("__proto__", properties).build() as Graph;
    expect(Object.entries(graph.vertex("__proto__").properties)).toEqual([["__proto__", { polluted: true }]]);
    expect(graph.get("__proto__")).toEqual({ polluted: true });
    expect([graph.get("constructor"), graph.has("constructor")]).toEqual([undefined, false]);
  });

  test("refuses a bad id or bad properties, and adds nothing then", () => {
    const builder = Graph.builder();
    expect(() => builder.addEdge("a", undefined as never)).toThrow(/string or a number, not undefined/);
    expect(() => builder.addVertex(NaN)).toThrow(/not NaN/);
    expect(() => builder.addEdge("a", "b", 2 as never)).toThrow(/such as { weight: 2 }, not 2/);
    expect([builder.vertexCount, builder.edgeCount]).toEqual([0, 0]);
  });
});

describe("Graph.from", () => {
  test("draws an edge from each need to the item", () => {
    const items = [{ name: "test", after: ["build", "build"] }, { name: "build" }];
    const graph = Graph.from(items, { id: "name", needs: (item) => item.after });
    expect(contentsOf(graph).edges).toEqual([{ from: "build", to: "test", properties: {} }]);
    expect(graph.vertex("test").properties).toEqual(items[0]);
  });

  test("names a missing need, a repeated id and a missing id", () => {
    const from = (items: any[]) => () => Graph.from(items, { id: "id", needs: "needs" });
    expect(from([{ id: "a", needs: ["b"] }])).toThrow("'a' needs 'b', but no item has that id");
    expect(from([{ id: 1 }, { id: 1 }])).toThrow("Two items have the id 1");
    expect(from([{ name: "a" }])).toThrow("The id of { name: 'a' } is undefined");
  });
});

describe("buildGraph", () => {
  test("takes edges and vertices in their usual shapes, and opens a new graph each time", () => {
    const collector = buildGraph({ directed: false });
    const collection = collector.open();
    collection.add(["a", "b"]);
    collection.add({ from: "b", to: "c", weight: 2 });
    collection.add({ id: "e1", source: "c", target: "a" });
    collection.add({ id: "a", type: "start", size: 1 });
    expect(() => collection.add({ name: "a" })).toThrow(/buildGraph takes/);
    const { directed, vertices, edges } = contentsOf(collection.finish());
    expect([directed, vertices[0]]).toEqual([false, { id: "a", type: "start", properties: { size: 1 } }]);
    expect(edges.map(({ properties }) => properties)).toEqual([{}, { weight: 2 }, { id: "e1" }]);
    expect(collector.open().finish().vertexCount).toBe(0);
  });

  test("takes any other shape through a function", () => {
    const collection = buildGraph((graph, word: string) => graph.addEdge(word[0], word[1])).open();
    collection.add("ab");
    expect(idsOf(collection.finish().vertices())).toEqual(["a", "b"]);
  });
});

describe("between threads", () => {
  const pool = new ThreadPoolScheduler({ threads: 1 });
  const call = (name: string, value: unknown): Promise<any> =>
    pool.run({ module: new URL("./fixtures/echo.js", import.meta.url), export: name, args: [value] });
  afterAll(() => pool.cleanup());

  test("a Graph arrives as it left", async () => {
    const returned = await call("echo", project);
    expect(contentsOf(returned)).toEqual(contentsOf(project));
    expect(returned.vertex("7").id).toBe(7);
  });

  test("its adjacency is the same memory", async () => {
    const graph = graphOf([["a", "b"]]);
    await call("overwriteFirstNeighbour", graph);
    expect(graph.outgoing.neighbors[0]).toBe(0);
  });

  test("a Vertex brings its edges and their far ends, and says that it has no more", async () => {
    const seen = (vertex: Vertex<any, any>) => ({
      own: [vertex.toJSON(), vertex.index, vertex.get("duration"), vertex.outDegree, vertex.inDegree],
      edges: [...vertex.outEdges(), ...vertex.inEdges()].map((edge) => [edge.toJSON(), edge.get("weight")]),
      near: [...vertex.successors(), ...vertex.predecessors()].map((far) => [far.toJSON(), far.inDegree]),
    });
    const vertex: Vertex = await call("echo", project.vertex("build"));
    expect(seen(vertex)).toEqual(seen(project.vertex("build")));
    expect(() => vertex.successors()[0].successors()).toThrow(StateError);
    const edge: Edge = await call("echo", vertex.inEdges()[0]);
    expect(edge.toJSON()).toEqual({ from: "plan", to: "build", properties: { weight: 3 } });
  });
});

test("refuses a needs property that no item has", () => {
  expect(() => Graph.from([{ id: "a" }], { id: "id", needs: "need" as never })).toThrow(/No item has the property/);
});
