// Files as other programs write them, whole and damaged. Those that Millrace writes are in round-trip.test.ts.
import fc from "fast-check";
import { FileError, Graph } from "millrace/graph";
import { describe, expect, it } from "vitest";
import { seeded } from "../files/support.js";
import { damagedForms, edgesOf, faultAt, read, verticesOf } from "./support.js";

const noise = fc.string({ unit: fc.constantFrom(..."a1 \"'\\,:#{}[]()<>/=-\n\t"), maxLength: 3 });

/** The graph, or a `FileError` that names a line of the file. */
async function outcomeOf(name: string, text: string) {
  const outcome = await read(name, text).catch((error: unknown) => error);
  if (outcome instanceof Graph) return outcome as Graph;
  expect(outcome).toBeInstanceOf(FileError);
  expect((outcome as FileError).line).toBeLessThanOrEqual(text.split("\n").length);
  return undefined;
}

describe("an edge list", () => {
  const id = fc.oneof(fc.nat(), fc.constantFrom("007", "-0", "1e3", "é", "a#b", "x/y", "a.b", "12345678901234567", -3));
  const edges = fc.array(
    fc.tuple(
      id,
      id,
      fc.integer({ min: -999, max: 999 }).map((n) => n / 4),
    ),
    { minLength: 1 },
  );
  const style = fc.record({
    separator: fc.constantFrom(" ", "\t", "   ", ",", ", ", ";", "|", " | "),
    end: fc.constantFrom("\n", "\r\n", "\r"),
    dress: fc.array(fc.constantFrom(["", ""], ["", ""], ["  ", " "], ["", " # why"], ["# note\n", ""], ["\n", ""]), {
      minLength: 1,
    }),
    quoted: fc.boolean(),
  });
  const files = fc.tuple(edges, style).map(([edges, { separator, end, dress, quoted }]) => {
    // A first row of numbers cannot be a header.
    const all = [[1, 2, 3], ...edges];
    const cell = (value: unknown) => (quoted && typeof value === "string" ? `"${value}"` : value);
    const lines = all.flatMap((edge, at) => dress[at % dress.length].join(edge.map(cell).join(separator)).split("\n"));
    return { lines, separator, end, expected: all.map(([from, to, weight]) => [from, to, { weight }]) };
  });

  it("gives its edges in any style", () =>
    fc.assert(
      fc.asyncProperty(files, async ({ lines, end, expected }) => {
        expect(edgesOf(await read("g.txt", lines.join(end)))).toEqual(expected);
      }),
      seeded(100),
    ));

  it("is refused at the line of a bad row", () => {
    const bad = fc.constantFrom(["5"], [5, 6, "heavy"], [5, 6, 7, 8], ['"5', 6], [5, 6, "{'a': }"]);
    return fc.assert(
      fc.asyncProperty(files, bad, fc.nat(), async ({ lines, separator, end }, row, place) => {
        const at = 2 + (place % (lines.length - 1));
        const text = lines.toSpliced(at, 0, row.join(separator)).join(end);
        await expect(read("g.txt", text)).rejects.toEqual(faultAt(at + 1, /./));
      }),
      seeded(100),
    );
  });
});

describe("a networkx dictionary", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a'\"\\ #{}(),:é\n\x00\xa0😀", "True", "inf", "np.x(1)") });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.oneof(text, fc.integer(), fc.constantFrom(true, false, null, 1.5e-7, -Infinity, 2n ** 63n + 1n)),
      fc.array(tie("value"), { maxLength: 3 }),
    ),
  }));
  const dictionary = fc.dictionary(
    text,
    value.filter((one) => one !== undefined),
    { maxKeys: 3, noNullPrototype: true },
  );

  /** As Python's `repr` writes it, with tuples for arrays. */
  function repr(value: unknown): string {
    if (value === null) return "None";
    if (typeof value === "boolean") return value ? "True" : "False";
    if (Array.isArray(value)) return `(${value.map(repr).join(", ")}${value.length === 1 ? "," : ""})`;
    if (typeof value === "object")
      return `{${Object.entries(value)
        .map((pair) => pair.map(repr).join(": "))
        .join(", ")}}`;
    if (typeof value !== "string") return `${value as number}`.replace("Infinity", "inf");
    const quote = value.includes("'") && !value.includes('"') ? '"' : "'";
    const escapes = { "\\": "\\\\", "\n": "\\n", "\x00": "\\x00", "\xa0": "\\xa0", [quote]: `\\${quote}` };
    return quote + Array.from(value, (mark) => escapes[mark] ?? mark).join("") + quote;
  }

  it("gives its values", () =>
    fc.assert(
      fc.asyncProperty(dictionary, fc.constantFrom("", " # why"), async (properties, comment) => {
        const [edge] = (await read("g.txt", `1 2 ${repr(properties)}${comment}\n`)).edges();
        expect(edge.properties).toEqual(properties);
      }),
      seeded(150),
    ));

  it("leaves the rows around it alone when damaged", () =>
    fc.assert(
      fc.asyncProperty(damagedForms(repr({ weight: 1.5, name: "it's", at: [1, null] }), noise), async (damaged) => {
        const graph = await outcomeOf("g.txt", `1 2 {}\n3 4 ${damaged}\n5 6 {'ok': True}\n`);
        if (!graph) return;
        const edges = edgesOf(graph);
        expect([edges[0], edges[1].slice(0, 2), edges.at(-1)]).toEqual([
          [1, 2],
          [3, 4],
          [5, 6, { ok: true }],
        ]);
      }),
      seeded(150),
    ));
});

describe("a header", () => {
  const pairs = fc.constantFrom(["source", "target"], ["from", "to"], ["src", "dst"], ["parent", "child"]);
  const spelling = fc.constantFrom<(name: string) => string>(
    (name) => name,
    (name) => name.toUpperCase(),
    (name) => `"${name}"`,
  );
  const table = fc.record({
    name: fc.constantFrom("g.csv", "g.txt"),
    order: fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }),
    separator: fc.constantFrom(",", ";", "\t", "|"),
  });

  it("is found in any order and spelling", () =>
    fc.assert(
      fc.asyncProperty(
        table,
        pairs,
        spelling,
        fc.constantFrom("", "_id", " Id", "-node"),
        async (table, ends, spell, suffix) => {
          const rows = [
            [...ends.map((end) => spell(end + suffix)), spell("weight"), "note"],
            ["a", "b", 2, "x"],
          ];
          const text = rows.map((row) => table.order.map((at) => row[at]).join(table.separator)).join("\n");
          expect(edgesOf(await read(table.name, text))).toEqual([["a", "b", { weight: 2, note: "x" }]]);
        },
      ),
      seeded(100),
    ));

  it("never becomes an edge above rows of numbers, whatever its names", () => {
    const name = fc.oneof(fc.stringMatching(/^[a-h]{1,6}$/), fc.constantFrom("source", "to", "weight", "id", "type"));
    return fc.assert(
      fc.asyncProperty(table, fc.array(name, { minLength: 2, maxLength: 4 }), async ({ name, separator }, names) => {
        const rows = [names, names.map((_, at) => at), names.map((_, at) => at + 5)];
        const graph = await outcomeOf(name, rows.map((row) => row.join(separator)).join("\n"));
        if (graph) expect(graph.edgeCount).toBe(2);
      }),
      seeded(100),
    );
  });
});

describe("damaged node-link JSON", () => {
  const document = {
    directed: false,
    graph: { name: 'a "]\\', nodes: [1] },
    nodes: [{ id: "a", tags: [[], {}] }, { id: 2 }],
    other: [1, "x"],
    links: [
      { source: "a", target: 2, weight: 0.5 },
      { source: 2, target: 2 },
    ],
  };

  it.each([0, 1])("is refused if JSON.parse refuses it, and otherwise holds its edges (indent %i)", (indent) =>
    fc.assert(
      fc.asyncProperty(damagedForms(JSON.stringify(document, null, indent), noise), async (text) => {
        const graph = await outcomeOf("g.json", text);
        if (!graph) return;
        const { links } = JSON.parse(text) as typeof document;
        const ends = (from: string | number, to: string | number) => `${from} ${to}`;
        expect(Array.from(graph.edges(), ({ from, to }) => ends(from.id, to.id))).toEqual(
          links.map(({ source, target }) => ends(source, target)),
        );
      }),
      seeded(150),
    ),
  );
});

describe("XML with lines dropped, repeated or moved", () => {
  const items = (value: string) => [
    '<node id="a">',
    value,
    "</node>",
    '<node id="b"/>',
    '<edge source="a" target="b">',
    value,
    "</edge>",
    '<edge source="b" target="b"/>',
  ];
  const documents = {
    graphml: [
      "<graphml>",
      '<key id="k" attr.type="int">',
      "<default>1</default>",
      "</key>",
      "<graph>",
      ...items('<data key="k">2</data>'),
      "</graph>",
      "</graphml>",
    ],
    gexf: [
      "<gexf>",
      "<graph>",
      ...["node", "edge"].map((kind) => `<attributes class="${kind}"><attribute id="k" type="integer"/></attributes>`),
      ...items('<attvalue for="k" value="2"/>'),
      "</graph>",
      "</gexf>",
    ],
  };

  it.each(Object.entries(documents))("is refused, or gives every node and edge: %s", (format, whole) => {
    const place = fc.nat(whole.length - 1);
    const edit = fc.tuple(place, fc.option(place), fc.boolean());
    return fc.assert(
      fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 3 }), async (edits) => {
        const lines = [...whole];
        for (const [from, to, isKept] of edits) {
          const taken = isKept ? lines.slice(from, from + 1) : lines.splice(from, 1);
          if (to !== null) lines.splice(to, 0, ...taken);
        }
        const graph = await outcomeOf(`g.${format}`, lines.join("\n"));
        if (!graph) return;
        const count = (start: string) => lines.filter((line) => line.startsWith(start)).length;
        expect(graph.edgeCount).toBe(count("<edge"));
        if (count("<node") > 0) expect(verticesOf(graph)).toHaveLength(count("<node"));
      }),
      seeded(150),
    );
  });
});
