import { describe, expect, it } from "vitest";
import { edgesOf, faultAt, read, verticesOf } from "./support.js";

const graphml = (body: string, keys = "") =>
  `<graphml>${keys}\n<graph edgedefault="directed">\n${body}\n</graph></graphml>`;
const gexf = (body: string) => `<gexf xmlns:viz="v">\n<graph>\n${body}\n</graph></gexf>`;

describe("node-link JSON", () => {
  it("reads networkx's, with its members in any order", async () => {
    const links = [{ source: "a", target: [0, 1], weight: 2 }];
    const nodes = [{ id: "a", tags: ["x"] }, { id: [0, 1] }];
    const graph = await read("g.json", JSON.stringify({ links, nodes, graph: { name: "g" }, directed: false }));
    expect(verticesOf(graph)).toEqual([["a", { tags: ["x"] }], ["[0,1]"]]);
    expect([edgesOf(graph), graph.directed, graph.get("name")]).toEqual([[["a", "[0,1]", { weight: 2 }]], false, "g"]);
  });

  it("reads graphology's, where an undirected edge of a mixed graph leads both ways", async () => {
    const graph = await read(
      "g.json",
      JSON.stringify({
        options: { type: "mixed" },
        attributes: { name: "g" },
        nodes: [{ key: "1", attributes: { x: 1 } }, { key: "b" }],
        edges: [
          { key: "geid_1_0", source: "1", target: "b" },
          { key: "e", source: "b", target: "1", undirected: true, attributes: { weight: 2 } },
        ],
      }),
    );
    expect([verticesOf(graph), graph.get("name")]).toEqual([[[1, { x: 1 }], ["b"]], "g"]);
    expect(edgesOf(graph)).toEqual([
      [1, "b"],
      ["b", 1, { weight: 2, id: "e" }],
      [1, "b", { weight: 2, id: "e" }],
    ]);
  });

  it("reads D3's links by position", async () => {
    const graph = await read("g.json", '{"nodes":[{"name":"a"},{"name":"b"}],"links":[{"source":1,"target":0}]}');
    expect(graph.vertex(1).successors()[0].get("name")).toBe("a");
  });

  it("reads items and members that span the pieces of a large file", async () => {
    const ids = Array.from({ length: 30_000 }, (_, id) => id);
    const links = ids.map((id) => ({ source: id, target: 0, tags: ["]", { id }] }));
    const text = JSON.stringify({ graph: { ids }, links, nodes: ids.map((id) => ({ id })) }, null, 1);
    const graph = await read("g.json", text);
    expect([graph.get("ids"), edgesOf(graph)]).toEqual([ids, links.map(({ source, tags }) => [source, 0, { tags }])]);
  });

  it("keeps 64-bit integers exact", async () => {
    const graph = await read(
      "g.json",
      '{"nodes":[{"id":9007199254740992},{"id":9007199254740993,"n":9007199254740995}],"edges":[]}',
    );
    expect(verticesOf(graph)).toEqual([["9007199254740992"], ["9007199254740993", { n: 9007199254740995n }]]);
  });

  it.each([
    ["bad syntax", '{"nodes":[\n{"id":1}\n{"id":2}]}', 3, /not valid JSON/],
    ["a comma too many", '{"edges":[],"nodes":[\n{"id":1},\n]}', 3, /not valid JSON/],
    ["a bare word", '{"edges":[],"nodes":[\n{"id":0},\n{"id":1,"x":None}]}', 3, /not valid JSON/],
    ["a bracket too many", '{"edges":[],"a":1]}', 1, /closes nothing/],
    ["a file cut short", '{"nodes":[\n{"id":1},', 2, /cut short/],
    ["text after the end", '{"nodes":[]}\n{"nodes":[]}', 2, /not valid JSON/],
    ["other JSON", '{"name":"package"}', 1, /not node-link/],
    ["edges under another name", '{"nodes":[{"id":1}],"adjacency":[[{"id":1}]]}', 1, /not node-link/],
    ["nodes by name", '{"nodes":{"a":{}}}', 1, /must be an array/],
    ["an unknown vertex", '{"nodes":[{"id":1}],"edges":[\n{\n"source":1,\n"target":2}]}', 2, /unknown vertex '?2/],
    ["an id declared twice", '{"nodes":[{"id":7},\n{"id":"7"}]}', 2, /twice/],
    ["an edge without an end", '{"edges":[\n{"source":1}]}', 2, /edges\[0\]\.target/],
    ["endless nesting", `{"graph":${"[".repeat(100_000)}`, 1, /not valid JSON/],
  ])("refuses %s, naming the line", (_, text, line, message) =>
    expect(read("g.json", text)).rejects.toEqual(faultAt(line, message)),
  );
});

describe("GraphML", () => {
  it("applies declared types and defaults", async () => {
    const keys = `<key id="a" for="node" attr.name="ok" attr.type="boolean"><default>true</default></key>
      <key id="b" attr.name="n" attr.type="long"/><key id="c" for="edge" attr.name="weight" attr.type="double"/><key id="__proto__"/>`;
    const graph = await read(
      "g.graphml",
      graphml(
        `<data key="b">3</data>
      <edge source="007" target="7"><data key="c"> INF </data></edge>
      <node id="007"><data key="a">0</data><data key="b">9007199254740993</data></node>
      <node id="7"><data key="__proto__"> a &amp; <![CDATA[<b>]]></data></node>`,
        keys,
      ),
    );
    expect(verticesOf(graph)).toEqual([
      ["007", { ok: false, n: 9007199254740993n }],
      [7, { ok: true, ["__proto__"]: " a & <b>" }],
    ]);
    expect([edgesOf(graph), graph.get("n")]).toEqual([[["007", 7, { weight: Infinity }]], 3]);
  });

  it("flattens nested graphs, and takes labels and positions from yEd's drawing", async () => {
    const drawing =
      '<data key="d"><y:ShapeNode><y:Geometry x="1" y="2"/><y:NodeLabel>Hi<y:Model/> </y:NodeLabel></y:ShapeNode></data>';
    const body = `<node id="outer"><graph><node id="inner">${drawing}</node></graph></node>`;
    const graph = await read("g.graphml", graphml(body, '<key id="d" for="node" yfiles.type="nodegraphics"/>'));
    expect(verticesOf(graph)).toEqual([["outer"], ["inner", { parent: "outer", x: 1, y: 2, label: "Hi" }]]);
  });

  it("keeps ports", async () => {
    const body =
      '<node id="a"><port name="out"><data key="v">5</data></port></node><edge source="a" target="a" sourceport="out"/>';
    const graph = await read("g.graphml", graphml(body, '<key id="v" attr.type="int"/>'));
    expect([verticesOf(graph), edgesOf(graph)]).toEqual([
      [["a", { ports: ["out"], "out.v": 5 }]],
      [["a", "a", { sourceport: "out" }]],
    ]);
  });

  it("is recognised under any name", async () => {
    for (const name of ["g.xml", "g"]) expect((await read(name, `\n${graphml('<node id="a"/>')}`)).has("a")).toBe(true);
  });

  it.each([
    ["broken XML", graphml('<node id="a">\n</edge>'), 4, /not well-formed/],
    ["an unknown vertex", graphml('<node id="a"/>\n<edge source="a" target="b"/>'), 4, /unknown vertex 'b'/],
    ["a node without an id", graphml("<node/>"), 3, /needs the attribute "id"/],
    [
      "a key declared after its use",
      graphml('<node id="a"><data key="k"/></node>').replace("</graphml>", '<key id="k"/></graphml>'),
      4,
      /'k' is used above/,
    ],
    ["a wrong type", graphml('<data key="k">x</data>', '<key id="k" attr.type="int"/>'), 3, /declared as int/],
    ["a hyperedge", graphml("<hyperedge/>"), 3, /hyperedge/],
    ["two graphs", graphml("</graph><graph>"), 3, /second graph/],
    ["an entity of a DTD", `<!DOCTYPE graphml [<!ENTITY e "x">]>${graphml('<node id="&e;"/>')}`, 3, /entity/],
    ["endless nesting", graphml("<a>".repeat(100_000)), 3, /nested/],
    ["other XML", "<html/>", 1, /root element/],
  ])("refuses %s, naming the line", (_, text, line, message) =>
    expect(read("g.graphml", text)).rejects.toEqual(faultAt(line, message)),
  );
});

describe("GEXF", () => {
  it("reads attributes, lists, histories, the hierarchy and the drawing", async () => {
    const graph = await read(
      "g.gexf",
      gexf(`<attributes class="node">
      <attribute id="0" title="n" type="integer"><default>5</default></attribute>
      <attribute id="1" title="tags" type="liststring"/><attribute id="2" title="price" type="float"/></attributes>
      <nodes><node id="a" label="A"><attvalues><attvalue for="0" value="1"/><attvalue for="1" value="x|y"/></attvalues>
      <viz:color r="255" g="0" b="16"/><viz:position x="1" y="2"/><viz:size value="3"/></node>
      <node id="b" pid="a"><attvalues><attvalue for="2" value="1" end="2001"/><attvalue for="2" value="2" start="2001"/></attvalues></node></nodes>`),
    );
    expect(verticesOf(graph)).toEqual([
      ["a", { label: "A", n: 1, tags: ["x", "y"], color: "#ff0010", x: 1, y: 2, size: 3 }],
      [
        "b",
        {
          parent: "a",
          n: 5,
          price: [
            { value: 1, end: "2001" },
            { value: 2, start: "2001" },
          ],
        },
      ],
    ]);
  });

  it("is undirected, with weights of 1, where it does not say", async () => {
    const graph = await read(
      "g.gexf",
      gexf('<edges><edge id="0" source="a" target="b"/><edge id="1" source="b" target="c" weight="2"/></edges>'),
    );
    expect([graph.directed, edgesOf(graph)]).toEqual([
      false,
      [
        ["a", "b", { weight: 1 }],
        ["b", "c", { weight: 2 }],
      ],
    ]);
  });

  it("keeps spells and parents", async () => {
    const inside = '<spells><spell start="1" end="2"/></spells><parents><parent for="7"/></parents>';
    const graph = await read("g.gexf", gexf(`<nodes><node id="a">${inside}</node></nodes>`));
    expect(verticesOf(graph)).toEqual([["a", { spells: [{ start: "1", end: "2" }], parents: [7] }]]);
  });

  it("is directed if every edge says so", async () => {
    const graph = await read("g.gexf", gexf('<edges><edge source="a" target="b" type="directed"/></edges>'));
    expect([graph.directed, graph.edgeCount]).toEqual([true, 1]);
  });
});

describe("what other tools write", () => {
  it("reads Neo4j's GraphML, with keys that are undeclared, declared twice, or lists", async () => {
    const keys = `<key id="since" for="node" attr.name="since"/><key id="since" for="edge" attr.name="since" attr.type="long"/>
      <key id="roles" for="edge" attr.name="roles" attr.type="long" attr.list="long"/>`;
    const body = `<node id="n0" labels=":Person"><data key="name">Ada</data><data key="since">May</data></node><node id="n1"/>
      <edge source="n0" target="n1" label="KNOWS"><data key="since">1843</data><data key="roles">[1,2]</data></edge>`;
    const graph = await read("g.graphml", graphml(body, keys));
    expect(verticesOf(graph)).toEqual([["n0", { labels: ":Person", name: "Ada", since: "May" }], ["n1"]]);
    expect(edgesOf(graph)).toEqual([["n0", "n1", { label: "KNOWS", since: 1843, roles: [1, 2] }]]);
  });

  it.each([
    ["double", "null", undefined],
    ["boolean", "null", undefined],
    ["liststring", "null", undefined],
    ["string", "null", "null"],
    ["listinteger", "[1, null, 3]", [1, null, 3]],
    ["liststring", "<empty>", []],
    [
      "liststring",
      String.raw`["Lund, Sweden", 'a, b' , it's, "say \"hi\"\n", "", 'tis]`,
      ["Lund, Sweden", "a, b", "it's", 'say "hi"\n', "", "'tis"],
    ],
  ])("reads GEXF's %s %s", async (type, text, value) => {
    const escaped = text.replaceAll('"', "&quot;").replaceAll("<", "&lt;");
    const body = `<attributes class="node"><attribute id="0" title="x" type="${type}"/></attributes>
      <nodes><node id="a"><attvalues><attvalue for="0" value="${escaped}"/></attvalues></node></nodes>`;
    expect((await read("g.gexf", gexf(body))).vertex("a").get("x")).toEqual(value);
  });
});
