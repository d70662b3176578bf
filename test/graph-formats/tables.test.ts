import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { Graph, readGraph, writeGraph } from "millrace/graph";
import { describe, expect, it, vi } from "vitest";
import { edgesOf, faultAt, pathTo, read, save, verticesOf } from "./support.js";

const WEIGHTED = [
  [1, 2, { weight: 0.5 }],
  [2, 3, { weight: 4 }],
];

describe("edge lists", () => {
  it.each([
    ["spaces", "1 2 0.5\n2 3 4\n"],
    ["tabs and CRLF", "1\t2\t0.5\r\n2\t3\t4\r\n"],
    ["CR alone, and no last line end", "1 2 0.5\r2 3 4"],
    ["aligned columns", "  1   2\t\t0.5  \n\n  2 \t 3   4\n"],
    ["commas", "1,2,0.5\n2, 3, 4\n"],
    ["semicolons", "1;2;0.5\n;;\n2;3;4\n"],
    ["no-break spaces", "1\u00a02\u00a00.5\n2\u00a03 4\n"],
    ["Excel's line for the separator", "sep=;\n1;2;0.5\n2;3;４\n"],
    ["bars", "1|2|0.5\n2|3|4\n"],
    ["comments", "# one\n% two\n// three\n1 2 0.5 # why\n# between\n2 3 4\n"],
    ["a byte order mark", "\ufeff1 2 0.5\n2 3 4\n"],
    ["a header under a comment", "# Directed graph\nsource target weight\n1 2 0.5\n2 3 4\n"],
    ["a header", "WEIGHT From To\n0.5 1 2\n4 2 3\n"],
    ["networkx's dictionaries", "1 2 {'weight': 0.5}\n2 3 {'weight': np.float64(4.0)}\n"],
  ])("reads %s", async (_, text) => expect(edgesOf(await read("g.txt", text))).toEqual(WEIGHTED));

  it("keeps ids apart that differ in the file, and finds integers by number", async () => {
    const graph = await read("g.txt", "7 007\n7.0 +7\n9007199254740992 9007199254740993\n-7 0\n");
    expect(verticesOf(graph).flat()).toEqual([7, "007", "7.0", "+7", "9007199254740992", "9007199254740993", -7, 0]);
    expect(graph.vertex(7).successors()[0].id).toBe("007");
  });

  it("allows spaces in names between tabs, quotes or arrows", async () => {
    const expected = [
      ["a", "b"],
      ["New York", 3],
    ];
    for (const text of ["a\tb\nNew York\t3\n", 'a b\n"New York" 3\n', "a -> b\nNew York -> 3\n"]) {
      expect(edgesOf(await read("g.txt", text))).toEqual(expected);
    }
  });

  it("takes a tab for a blank where the first row has only spaces", async () => {
    expect(edgesOf(await read("g.txt", "a b 1\nb c\t2\n"))[1]).toEqual(["b", "c", { weight: 2 }]);
  });

  it("reads any plain value in a networkx dictionary", async () => {
    const graph = await read("g.edgelist", `a b {}\nb c {'name': "it's", 'ok': True, 'say': '"None"', 'at': (1, 2)}\n`);
    expect(edgesOf(graph)).toEqual([
      ["a", "b"],
      ["b", "c", { name: "it's", ok: true, say: '"None"', at: [1, 2] }],
    ]);
  });

  it("takes direction from an opening comment, unless an option overrides it", async () => {
    expect((await read("g.txt", "1 2\n")).directed).toBe(true);
    expect((await read("g.txt", "# Undirected graph: roads\n1 2\n")).directed).toBe(false);
    expect((await read("g.txt", "% sym unweighted\n1 2\n")).directed).toBe(false);
    expect((await read("g.txt", "# Undirected graph\n1 2\n", { directed: true })).directed).toBe(true);
  });

  it("names further columns as told", async () => {
    const graph = await read("g.txt", "1 2 1700000000 like\n", { columns: ["target", "source", "time", "kind"] });
    expect(edgesOf(graph)).toEqual([[2, 1, { time: 1_700_000_000, kind: "like" }]]);
  });

  it("reads gzip and other encodings", async () => {
    expect(edgesOf(await read("g.txt.gz", gzipSync("1 2 0.5\n2 3 4\n")))).toEqual(WEIGHTED);
    expect(edgesOf(await read("g.txt", Buffer.from("é b\n", "latin1"), { encoding: "windows-1252" }))).toEqual([
      ["é", "b"],
    ]);
  });

  it.each([
    ["one end", "1 2\n\n3\n", 3, /needs two ends/],
    ["a weight that is no number", "1 2\r\n1 3 heavy\r\n", 2, /weight must be a number.*heavy/],
    ["a comma that may separate thousands", "1 2 7\n2 3 1,500\n", 2, /1,500.*decimal/],
    ["a point that may separate thousands", "1 2 7\n2 3 1.200\n", 2, /1\.200.*decimal/],
    ["the same between semicolons", "1;2;1.234\n2;3;7\n", 1, /1\.234.*decimal/],
    ["both decimal marks", "1;2;0,5\n2;3;1.500\n", 1, /both '0,5' and '1.500'/],
    ["an unknown header above words", "caller callee\nann bob\nbob cy\n", 1, /whether.*header/],
    ["a header with dots", "Gene.A Gene.B\nTP53 MDM2\nMDM2 ATM\nATM TP53\n", 1, /whether.*header/],
    ["pandas' column numbers", "0,1,2\n7,8,0.1\n8,9,0.2\n9,7,0.3\n", 1, /whether.*header/],
    ["a SQL client's count", "1 2\n2 3\n(2 rows)\n", 3, /totals, or a note/],
    ["a count of edges", "a b\nb c\nTotal edges: 2\n", 3, /totals, or a note/],
    ["correlations", "1 0.5 0.2\n0.5 1 0.3\n0.2 0.3 1\n", 1, /matrix/],
    ["only points between semicolons", "1;2;1.200\n2;3;3.400\n", 1, /1\.200.*decimal/],
    ["an unknown header above one edge", "caller callee\nann bob\n", 1, /whether.*header/],
    ["a usual name above edges apart", "name boss\nann bob\ncy di\n", 1, /whether.*header/],
    ["an unknown header above addresses", "page link\n/a /b\n/c /d\n", 1, /whether.*header/],
    ["an unknown header above mixed ids", "user film\nann 12\nbob 12\n", 1, /whether.*header/],
    ["one column saved as floats", "1 2.0\n2 3.0\n", undefined, /'2.0' is also spelled/],
    ["a missing id among numbers", "1 2\n#N/A 3\n2 3\n", undefined, /'#N\/A'.*missing/],
    ["an accent that is stored in two ways", "a b\nb e\u0301\né a\n", undefined, /other Unicode characters/],
    ["a code fence", "```\n1 2\n```\n", 1, /code fence/],
    ["a line of counts", "4 3\n1 2\n2 3\n3 4\n", 1, /whether.*header/],
    ["totals", "a b 1\nb c 2\nTotal 3\n", 3, /line of totals/],
    ["a note", "a b\nb c\nSource: SCB\n", 3, /or a note/],
    ["totals in other words", "1 2\n2 3\n2 Kanten\n\n", 3, /line of totals/],
    ["totals with an empty end", "1;2;5\nTotal;;5\n", 2, /line of totals/],
    ["a matrix as wide as an edge", "0 1 0\n0 0 1\n1 0 0\n", 1, /adjacency matrix/],
    ["a matrix of weights", "0 2.5 0 1\n2.5 0 1 0\n0 1 0 0\n1 0 0 0\n", 1, /adjacency matrix/],
    ["a large matrix", `${"0 1 ".repeat(20)}\n`.repeat(40), 1, /adjacency matrix/],
    ["a matrix with names", "  a b\na 0 1\nb 1 0\n", 1, /adjacency matrix/],
    ["too many fields", "1 2\n1 2 3 4\n", 2, /columns.*adjacency/],
    ["an unknown header", "caller callee\n1 2\n", 1, /whether.*header/],
    ["a title above a header", "My graph\nfrom to\na b\n", 1, /skipLines/],
    ["an open quote", '1 2\n"a b\n', 2, /quotes/],
    ["DOT", "digraph {\n a -> b\n}\n", undefined, /DOT/],
    ["Matrix Market", "%%MatrixMarket matrix coordinate\n3 3 1\n1 2\n", undefined, /Matrix Market/],
  ])("refuses %s, naming the line", (_, text, line, message) =>
    expect(read("g.txt", text)).rejects.toEqual(faultAt(line, message)),
  );

  it.each([
    ["a first edge apart, of the same series", "n1 n2\nn3 n4\nn4 n5\n", {}],
    ["a spreadsheet's error value", "a 2\n#DIV/0! 2\n#N/A 3\n#NOTE\n", {}],
    ["ids that spell one number, when told", "1 2.0\n2 3.0\n3 1\n", { types: { source: "string" } } as const],
    ["only edges apart", "ann bob\ncy di\ned flo\n", {}],
    ["a vertex called Total", "a Total\nb c\nTotal 3\n", {}],
    ["totals that were moved up", "a b\nTotal 3\nb c\n", {}],
    ["a doubtful first row, when told", "caller callee\nann bob\nbob cy\n", { header: false }],
    ["what looks like a matrix, when told", "0 1 0\n0 0 1\n1 0 0\n", { header: false }],
  ])("takes for edges %s", async (_, text, options) => expect((await read("g.txt", text, options)).edgeCount).toBe(3));

  it.each([
    ["1 2 7\n2 3 1.234\n", {}, [7, 1.234]],
    ["1 2 0\n2 3 1.250\n", {}, [0, 1.25]],
    ["Bern Basel 95,5\nBasel Zug 87,2\n", {}, [95.5, 87.2]],
    ["1 2 7.000\n2 3 1.200\n", {}, [7, 1.2]],
    ["1 2 7\n2 3 1.200\n3 4 0.5\n", {}, [7, 1.2, 0.5]],
    ["1 2 7\n2 3 1.200\n", { decimal: "." }, [7, 1.2]],
    ["1 2 7\n2 3 1.200\n", { decimal: "," }, [7, 1200]],
  ])("reads the points in %j with %j", async (text, options, weights) => {
    expect([...(await read("g.txt", text, options)).edges()].map((edge) => edge.get("weight"))).toEqual(weights);
  });

  it.each([
    "Bern Basel 95\nParis Lyon 400\nLyon Nice 300\n",
    "app -> lib\ncli -> core\ncore -> util\n",
    "Anna Ben {}\nCarl Dora {}\nDora Emil {}\n",
    "one.se two.se\nsix.se ten.se\nten.se six.se\n",
  ])("takes the first row of %j for an edge, though its ends never come again", async (text) => {
    expect((await read("g.txt", text)).edgeCount).toBe(3);
  });

  it("counts lines across the chunks of a large file", async () => {
    await expect(read("g.txt", `${"10 20\r\n".repeat(50_000)}oops\r\n`)).rejects.toEqual(faultAt(50_001, /oops/));
  });

  it("gives an empty graph for an empty file, and an error for a missing one", async () => {
    expect((await read("g.txt", "")).vertexCount).toBe(0);
    expect((await read("g.csv", "")).vertexCount).toBe(0);
    await expect(readGraph(pathTo("absent.csv"))).rejects.toMatchObject({ code: "READ_FAILED" });
  });

  it.each(["g.txt", "g.csv"])("stops reading %s when aborted", async (name) => {
    const controller = new AbortController();
    const reading = read(name, "1,2\n".repeat(1_000_000), { signal: controller.signal });
    setTimeout(() => controller.abort(new Error("enough")), 5);
    await expect(reading).rejects.toThrow(/^enough$/);
  });
});

describe("adjacency lists", () => {
  it("keeps a vertex without successors", async () => {
    const graph = await read("g.adjlist", "1 2 3\n4\n");
    expect([edgesOf(graph), graph.vertexCount]).toEqual([
      [
        [1, 2],
        [1, 3],
      ],
      4,
    ]);
  });

  it.each(["Road map\n1 2 3\n2 3\n", "Road map\n\na b c\nb c\n"])("refuses the title of %j", async (text) => {
    await expect(read("g.adj", text)).rejects.toEqual(faultAt(1, /`skipLines: 1`.*`skipLines: 0`/));
    expect((await read("g.adj", text, { skipLines: 1 })).edgeCount).toBe(3);
    expect((await read("g.adj", text, { skipLines: 0 })).edgeCount).toBe(4);
  });

  it.each(['"1 2 3"\n"2 3"\n', "1 2 3,\n2 3,\n"])("refuses the lines of %j as whole vertices", (text) =>
    expect(read("g.adj", text)).rejects.toEqual(faultAt(1, /each line is one vertex/)),
  );

  it("refuses a matrix", () =>
    expect(read("g.adj", "0 1 1 0\n1 0 0 0\n1 0 0 1\n0 0 1 0\n")).rejects.toEqual(faultAt(1, /adjacency matrix/)));

  it.each(["1 2 2 1\n2 3\n", "1 2 2 1\n2 1 1 3\n3 2\n"])(
    "counts an undirected edge once, at one end or both",
    async (text) => {
      expect(edgesOf(await read("g.adjlist", text, { directed: false }))).toEqual([
        [1, 2],
        [1, 2],
        [1, 1],
        [2, 3],
      ]);
    },
  );
});

describe("CSV", () => {
  it.each([
    ["a header in any case", "Source,TARGET,Weight\n1,2,0.5\n2,3,4\n"],
    ["columns in any order", "weight;to;from\r\n0.5;2;1\r\n;;\r\n4;3;2\r\n"],
    ["Neo4j's names", ':START_ID,:END_ID,weight\n"1","2",0.5\n 2 , 3 ,4\n'],
    ["decimal commas", "from;to;weight\n1;2;0,5\n2;3;4,000\n"],
    ["a title", "Roads of 2026,,\n\nfrom,to,weight\n1,2,0.5\n2,3,4\n"],
    ["a comma at the end of each row", "from,to,weight\n1,2,0.5,\n2,3,4,\n"],
    ["no header", "1,2,0.5\n2,3,4\n"],
    ["opening comments", "# made today, by hand\n\n# src,dst,weight\n1,2,0.5\n2,3,4\n"],
  ])("reads %s", async (_, text) => expect(edgesOf(await read("g.csv", text))).toEqual(WEIGHTED));

  it("names repeated and nameless columns as readCsv does, and says so once", async () => {
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    const graph = await read("g.csv", "from,to,a,a,\n1,2,3,4,x\n2,3,5,6,y\n");
    await read("g.csv", "1,1\n2,3\n");
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/g\.csv:1: .*a_2, column_5/)]]);
    warn.mockRestore();
    expect(edgesOf(graph)[0]).toEqual([1, 2, { a: 3, a_2: 4, column_5: "x" }]);
  });

  it.each([
    ["weight", ",", '"1,120.25"', "."],
    ["km", ",", '"1,120.25"', "."],
    ["weight", ";", "1.120,25", ","],
    ["km", ";", "1\u00a0120,25", ","],
  ] as const)("asks for the decimal mark where %s has a mark for thousands", async (key, delimiter, cell, decimal) => {
    const text = [
      ["from", "to", key],
      [1, 2, 7],
      [2, 3, cell],
    ]
      .map((row) => row.join(delimiter))
      .join("\n");
    await expect(read("g.csv", text)).rejects.toEqual(faultAt(3, /decimal mark/));
    expect(edgesOf(await read("g.csv", text, { decimal }))[1]).toEqual([2, 3, { [key]: 1120.25 }]);
  });

  it("does not take a hashtag for a comment", async () => {
    expect(edgesOf(await read("g.csv", "#a,b\n", { header: false }))).toEqual([["#a", "b"]]);
  });

  it("types each column by all of its cells", async () => {
    const graph = await read(
      "g.csv",
      "from,to,n,ok,zip,mixed,big,__proto__\na,b,1,TRUE,01234,1.50,9007199254740993,x\nb,c,,false,99999,x,1,\n",
    );
    expect(edgesOf(graph)).toEqual([
      ["a", "b", { n: 1, ok: true, zip: "01234", mixed: "1.50", big: "9007199254740993", ["__proto__"]: "x" }],
      ["b", "c", { ok: false, zip: "99999", mixed: "x", big: "1" }],
    ]);
  });

  it("follows the options for columns, types, titles and decimal commas", async () => {
    const options = {
      source: "Caller",
      target: "callee",
      types: { code: "string" },
      decimal: ",",
      skipLines: 1,
    } as const;
    const graph = await read("g.csv", "Calls\ncallee;caller;code;weight\na;b;12;0,5\n", options);
    expect(edgesOf(graph)).toEqual([["b", "a", { code: "12", weight: 0.5 }]]);
  });

  it("takes direction from Gephi's Type column, and keeps any other type as a property", async () => {
    const gephi = await read("g.csv", "Source,Target,Type\na,b,Undirected\n");
    expect([gephi.directed, edgesOf(gephi)]).toEqual([false, [["a", "b"]]]);
    expect(edgesOf(await read("g.csv", "source,target,type\na,b,road\n"))).toEqual([["a", "b", { type: "road" }]]);
  });

  it.each([
    ["a first row that may be a header", "alice,bob\nbob,carol\n", 1, /header: false/],
    ["a matrix", ",a,b,c\na,0,1,0\nb,0,0,1\nc,1,0,0\n", 1, /adjacency matrix/],
    ["a matrix of numbered vertices", "id,1,2\n1,0,1\n2,1,0\n", 1, /adjacency matrix/],
    ["a bare matrix", "0,1,0\n0,0,1\n1,0,0\n", 1, /adjacency matrix/],
    ["a missing end", 'from,to,note\na,b,"two\nlines"\nc,,x\n', 4, /needs two ends/],
    ["a row that is too wide", "from,to\na,b\nb,c\na,b,c\n", 4, /3 fields/],
    ["a repeated header", "from,to\na,b\nfrom,to\nb,c\n", 3, /repeats the header/],
    ["totals", "from,to,weight\na,b,1\nb,c,2\nTotal,,3\n", 4, /line of totals/],
    ["totals under numbers", "from,to\n1,2\n2,3\nSumme,5\n", 4, /line of totals/],
  ])("refuses %s, naming the line", (_, text, line, message) =>
    expect(read("g.csv", text)).rejects.toEqual(faultAt(line, message)),
  );
});

describe("a file of vertices", () => {
  it("gives vertices their order, properties and types, with or without edges", async () => {
    const vertices = save("v.csv", "kind,ID,seconds\njob,b,1.5\njob,a,2\nfile,alone,0\n");
    const graph = await read("g.csv", "source,target\na,b\n", { vertices, type: "kind" });
    expect(Array.from(graph.vertices(), (vertex) => [vertex.id, vertex.type, vertex.get("seconds")])).toEqual([
      ["b", "job", 1.5],
      ["a", "job", 2],
      ["alone", "file", 0],
    ]);
  });

  it("has its own id column and title, and is never taken for text because of its decimal commas", async () => {
    const vertices = { path: save("v.csv", "Tasks\ntask;seconds\na;1,5\nb;2\n"), id: "task", skipLines: 1 };
    expect((await read("g.txt", "a b\n", { vertices })).vertex("a").get("seconds")).toBe(1.5);
    save("v.csv", "Tasks\ntask;seconds\na;1,500\nb;2\n");
    await expect(read("g.txt", "a b\n", { vertices })).rejects.toEqual(faultAt(3, /seconds.*'1,500'.*decimal/));
    expect((await read("g.txt", "a b\n", { vertices, decimal: "," })).vertex("a").get("seconds")).toBe(1.5);
  });

  it.each(["id\na\nb\nTotal: 2\n", "id,seconds\na,1\nb,2\nSource: survey 2020,\n"])(
    "refuses the footer of %j",
    (text) =>
      expect(read("g.txt", "a b\n", { vertices: save("v.csv", text) })).rejects.toEqual(
        faultAt(4, /totals, or a note/),
      ),
  );

  it("may end with a vertex called Total only if that has an edge", async () => {
    const vertices = save("v.csv", "id,seconds\na,1\nb,2\nTotal,3\n");
    await expect(read("g.txt", "a b\n", { vertices })).rejects.toEqual(faultAt(4, /v\.csv.*line of totals/));
    expect((await read("g.txt", "a Total\n", { vertices })).vertexCount).toBe(3);
  });

  it("may be a bare list of ids", async () => {
    expect(verticesOf(await read("g.e", "2 1\n", { vertices: save("g.v", "1\n2\n3") }))).toEqual([[1], [2], [3]]);
  });

  it("must hold each end of an edge, once", async () => {
    await expect(read("g.e", "1 2\n2 9\n", { vertices: save("g.v", "1\n2\n") })).rejects.toEqual(
      faultAt(2, /g\.e:2: unknown vertex 9/),
    );
    await expect(read("g.e", "1 2\n", { vertices: save("g.v", "1\n2\n1\n") })).rejects.toEqual(
      faultAt(3, /g\.v:3: .*twice/),
    );
  });
});

it.runIf(existsSync("/dev/full"))("keeps the old edges if the disk fills up under the vertices", async () => {
  const [edges, vertices] = [save("kept.csv", "old"), pathTo("full.csv")];
  symlinkSync("/dev/full", vertices);
  await expect(writeGraph(edges, Graph.builder().addEdge(1, 2).build(), { vertices })).rejects.toThrow("disk is full");
  expect(readFileSync(edges, "utf8")).toBe("old");
});
