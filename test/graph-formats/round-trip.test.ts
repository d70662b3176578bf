import { existsSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { type AnyGraph, FileError, Graph, readGraph, writeGraph } from "millrace/graph";
import { describe, expect, it } from "vitest";
import { seeded } from "../files/support.js";
import { damagedForms, edgesOf, pathTo, read, save, verticesOf } from "./support.js";

const SEED = seeded(30);
const AWKWARD = [..."ab7 0\"'\\,;|#%/{}<>&=@-+.:é😀", "\t", "\n", "\r", "]]>", "&amp;", " -> "];
const text = fc.string({ unit: fc.constantFrom(...AWKWARD), maxLength: 6 });
const trimmed = text.filter((value) => value !== "" && value === value.trim());
const number = fc.double({ noNaN: true }).map((value) => value + 0);
const words = fc.constantFrom<string | number>(
  "source",
  "target",
  "id",
  "007",
  "7.0",
  "9007199254740993",
  7,
  -1,
  2 ** 40,
);

function graphs(
  id: fc.Arbitrary<string>,
  vertex: fc.Arbitrary<object>,
  edge: fc.Arbitrary<object>,
  type: fc.Arbitrary<string>,
) {
  // Files spell 7 and "7" alike, and read both as the number.
  const ids = fc.uniqueArray(
    fc.oneof(
      words,
      id.filter((value) => !/^-?\d+$/.test(value)),
    ),
    { minLength: 1, maxLength: 6 },
  );
  const vertices = fc.array(fc.tuple(vertex, fc.option(type, { nil: undefined })), { minLength: 6, maxLength: 6 });
  return fc
    .tuple(fc.boolean(), ids, vertices, fc.array(fc.tuple(fc.nat(), fc.nat(), edge), { minLength: 1 }))
    .map(([directed, ids, vertices, edges]) => {
      const builder = Graph.builder<object, object>({ directed });
      ids.forEach((id, at) => builder.addVertex(id, vertices[at][0], { type: vertices[at][1] }));
      for (const [from, to, properties] of edges)
        builder.addEdge(ids[from % ids.length], ids[to % ids.length], properties);
      return builder.build();
    });
}

const some = (fields: Record<string, fc.Arbitrary<unknown>>) => fc.record(fields, { requiredKeys: [] });
const typed = (string: fc.Arbitrary<string>) =>
  some({ weight: number, label: string, 'a <"b">': fc.boolean(), ["__proto__"]: fc.integer() });
const nested = some({
  n: number,
  big: fc.constant(2n ** 60n),
  any: fc.oneof(fc.array(text), fc.dictionary(text, fc.integer()), fc.constant(null)),
});
/** Text that CSV cannot take for a number. */
const cell = trimmed.map((value) => `${value}x`);

const contentOf = (graph: AnyGraph) => ({
  directed: graph.directed,
  vertices: verticesOf(graph),
  types: Array.from(graph.vertices(), ({ type }) => type),
  edges: edgesOf(graph),
});

const FORMATS = [
  ["json", graphs(text, fc.oneof(typed(text), nested), nested, text)],
  ["graphology", graphs(text, fc.oneof(typed(text), nested), nested, text)],
  ["graphml", graphs(text, typed(text), typed(text), text)],
  ["gexf", graphs(text, typed(text), typed(text), text)],
  ["csv", graphs(trimmed, typed(cell), typed(cell), cell)],
  [
    "edgelist",
    graphs(
      trimmed.filter((id) => !/[\t\r\n]/.test(id)),
      typed(cell),
      some({ weight: number }),
      cell,
    ),
  ],
] as const;

describe.each(FORMATS)("%s", (format, arbitrary) => {
  const options = { format, vertices: format === "csv" || format === "edgelist" ? pathTo("vertices.csv") : undefined };

  it("gives back the graph that was written", () =>
    fc.assert(
      fc.asyncProperty(arbitrary, async (graph) => {
        await writeGraph(pathTo("graph"), graph, options);
        expect(contentOf(await readGraph(pathTo("graph"), { ...options, escapeFormulas: true }))).toEqual(
          contentOf(graph),
        );
      }),
      SEED,
    ));

  it("reads a damaged file or refuses it with a FileError", async () => {
    await writeGraph(pathTo("whole"), fc.sample(arbitrary, { seed: 1, numRuns: 5 })[4], options);
    const whole = readFileSync(pathTo("whole"), "utf8");
    await fc.assert(
      fc.asyncProperty(damagedForms(whole, text), async (damaged) => {
        const outcome = await read("damaged", damaged, { format }).catch((error: unknown) => error);
        if (outcome instanceof Graph) return;
        expect(outcome).toBeInstanceOf(FileError);
        expect((outcome as FileError).line ?? 1).toBeLessThanOrEqual(damaged.split(/\r\n|\r|\n/).length);
      }),
      { ...SEED, numRuns: SEED.numRuns * 4 },
    );
  });
});

describe("writeGraph", () => {
  const pair = () => Graph.builder().addEdge("a", "b");

  it.each(["g.json", "g.graphml.gz", "g.gexf"])(
    "keeps the graph's own properties and a drawing in %s",
    async (name) => {
      const drawn = { x: 1.5, y: -2, size: 3, color: "#00ff10" };
      const graph = pair()
        .addVertex("a", drawn)
        .addVertex("b", drawn)
        .setProperties({ name: "n", description: "d", length: 9, note: "?> é" })
        .build();
      await writeGraph(pathTo(name), graph);
      const again = await readGraph(pathTo(name));
      expect([contentOf(again), again.properties]).toEqual([contentOf(graph), graph.properties]);
    },
  );

  it("writes dates, sets and bytes as text where a format has no type for them", async () => {
    const properties = { at: new Date(0), tags: new Set(["x"]), bytes: Buffer.from("hi") };
    await writeGraph(pathTo("g.graphml"), pair().addVertex("a", properties).build());
    expect((await readGraph(pathTo("g.graphml"))).vertex("a").properties).toEqual({
      at: "1970-01-01T00:00:00.000Z",
      tags: '["x"]',
      bytes: "aGk=",
    });
  });

  it("writes DOT in which text stays text", async () => {
    await writeGraph(
      pathTo("g.dot"),
      Graph.builder({ directed: false })
        .addVertex('a"];\\', { label: "x\n&lt;" })
        .addEdge('a"];\\', 2, { weight: 1 })
        .build(),
    );
    expect(readFileSync(pathTo("g.dot"), "utf8")).toBe(String.raw`graph {
  "a\"];\\" ["label"="x\n&amp;lt;"];
  "2";
  "a\"];\\" -- "2" ["weight"="1"];
}
`);
  });

  it.each(["json", "graphology", "graphml", "gexf"] as const)("keeps NaN in %s", async (format) => {
    const graph = Graph.builder({ properties: { mean: NaN } })
      .addVertex(1, { x: NaN, name: "NaN" })
      .build();
    await writeGraph(pathTo("nan"), graph, { format });
    const again = await readGraph(pathTo("nan"));
    expect([again.get("mean"), verticesOf(again)]).toEqual([NaN, [[1, { x: NaN, name: "NaN" }]]]);
  });

  it("gives DOT no edge attribute called key, by which Graphviz merges edges", async () => {
    await writeGraph(pathTo("g.dot"), Graph.builder().addEdge(1, 2, { key: "a", key_: "b" }).build());
    expect(readFileSync(pathTo("g.dot"), "utf8")).toContain('["key__"="a", "key_"="b"]');
  });

  it("keeps a spreadsheet from running an id, unless told not to", async () => {
    const graph = Graph.builder().addEdge("=1+1", -2).build();
    await writeGraph(pathTo("g.csv"), graph);
    expect(readFileSync(pathTo("g.csv"), "utf8")).toBe("source,target\n'=1+1,-2\n");
    expect(edgesOf(await readGraph(pathTo("g.csv")))).toEqual([["'=1+1", -2]]);
    await writeGraph(pathTo("g.tsv"), graph, { escapeFormulas: false });
    expect(readFileSync(pathTo("g.tsv"), "utf8")).toBe("source\ttarget\n=1+1\t-2\n");
  });

  it("leaves vertices out only when told to", async () => {
    await writeGraph(pathTo("edges.csv"), pair().addVertex("c").build(), { vertices: false });
    expect(readFileSync(pathTo("edges.csv"), "utf8")).toBe("source,target\na,b\n");
  });

  const circular: Record<string, unknown> = {};
  circular.self = circular;

  it.each([
    ["a vertex with no edge", "old.csv", pair().addVertex("c"), /lose the vertex 'c'/],
    ["a vertex property", "old.txt", pair().addVertex("a", { rank: 1 }), /lose the vertex property 'rank'/],
    ["a property of the graph", "old.csv", pair().setProperties({ length: 9 }), /own property 'length'/],
    ["an edge property", "old.txt", pair().addEdge("a", "b", { kind: "x" }), /only numeric weights/],
    ["an id with outer spaces", "old.csv", pair().addEdge("a", "a "), /would not survive/],
    ["a name that the format uses", "old.json", pair().addEdge("a", "b", { source: "x" }), /uses that name/],
    ["a control character", "old.graphml", pair().addVertex("a", { note: "\0" }), /XML cannot hold/],
    ["a value that contains itself", "old.json", pair().addVertex("a", circular), /contains itself/],
    ["a promise", "old.gexf", pair().addVertex("a", { late: Promise.resolve() }), /no written form/],
    ["an unknown extension", "old.png", pair(), /gives no format/],
  ])("refuses %s, and leaves the old file", async (_, name, builder, message) => {
    await expect(writeGraph(save(name, "old"), builder.build())).rejects.toThrow(message);
    expect(readFileSync(pathTo(name), "utf8")).toBe("old");
  });

  it("writes neither file if one of the two fails", async () => {
    const graph = pair().addVertex("a", circular).build();
    await expect(writeGraph(pathTo("e2.csv"), graph, { vertices: pathTo("v2.csv") })).rejects.toThrow(
      /contains itself/,
    );
    expect([existsSync(pathTo("e2.csv")), existsSync(pathTo("v2.csv"))]).toEqual([false, false]);
  });
});
