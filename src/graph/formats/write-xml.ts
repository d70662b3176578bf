import { preview } from "../../errors/message.js";
import type { Column, Columns, Properties } from "../columns.js";
import { GraphError } from "../errors.js";
import type { AnyGraph } from "../graph.js";
import { every, vertexColumnsOf } from "./contents.js";
import { valueText } from "./values.js";

const PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n';
/** Parsers turn a raw tab or line break in an attribute into a space, and a raw CR anywhere into an LF. */
const ESCAPES: Record<string, string> = {
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "\t": "&#9;",
  "\n": "&#10;",
  "\r": "&#13;",
};
const NOT_PLAIN = /[&<>"]|[^ -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

function escaped(value: unknown): string {
  const text = valueText(value) ?? "";
  if (typeof value === "number") return text;
  return text.replace(NOT_PLAIN, (character) => {
    if (character in ESCAPES) return ESCAPES[character];
    throw new GraphError(
      "INVALID_PROPERTY",
      `XML cannot hold the character ${JSON.stringify(character)} in ${preview(text)}. Use json`,
    );
  });
}

const isSet = (value: unknown): boolean => value !== undefined && value !== null;

/** The narrowest type, under the name that both formats give it, that holds every value. */
function typeOf(column: Column): string {
  const all = (test: (value: unknown) => boolean): boolean =>
    every(column, column.length, (value) => !isSet(value) || test(value));
  if (all((value) => typeof value === "boolean")) return "boolean";
  if (all((value) => Number.isSafeInteger(value) || (typeof value === "bigint" && BigInt.asIntN(64, value) === value)))
    return "long";
  return all((value) => typeof value === "number") ? "double" : "string";
}

/** Gives the elements for the properties that are set in a row. */
function elementWriter(columns: Columns, element: (position: number, text: string) => string): (row: number) => string {
  const all = [...columns.values()];
  return (row) => {
    let elements = "";
    for (let at = 0; at < all.length; at++) if (isSet(all[at][row])) elements += element(at, escaped(all[at][row]));
    return elements;
  };
}

const closed = (name: string, content: string): string => (content === "" ? "/>\n" : `>${content}</${name}>\n`);

export function* graphml(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => escaped(String(id)));
  const own = new Map(Object.entries(graph.properties as Properties).map(([key, value]) => [key, [value]]));
  const domains = Object.entries<Columns>({ graph: own, node: vertexColumnsOf(graph), edge: graph.edgeColumns });
  const [ofGraph, ofVertex, ofEdge] = domains.map(([domain, columns]) =>
    elementWriter(columns, (at, text) => `<data key="${domain[0]}${at}">${text}</data>`),
  );

  yield `${PROLOGUE}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n`;
  for (const [domain, columns] of domains) {
    yield* Array.from(
      columns,
      ([key, column], at) =>
        `  <key id="${domain[0]}${at}" for="${domain}" attr.name="${escaped(key)}" attr.type="${typeOf(column)}"/>\n`,
    );
  }
  yield `  <graph edgedefault="${graph.directed ? "directed" : "undirected"}">${ofGraph(0)}\n`;
  for (let vertex = 0; vertex < ids.length; vertex++)
    yield `    <node id="${ids[vertex]}"${closed("node", ofVertex(vertex))}`;
  for (let edge = 0; edge < sources.length; edge++) {
    yield `    <edge source="${ids[sources[edge]]}" target="${ids[targets[edge]]}"${closed("edge", ofEdge(edge))}`;
  }
  yield "  </graph>\n</graphml>\n";
}

/** The columns of nodes or of edges, divided between GEXF's own places for them and declared attributes. */
function gexfParts(
  owner: "node" | "edge",
  all: Columns,
  rows: number,
): { declarations: string; rest: (row: number) => string } {
  const columns = new Map(all);
  /** Takes the columns out of the attributes, if every row has a fitting value in each. */
  const take = (keys: string[], fits: (value: unknown) => boolean): Column[] | undefined => {
    if (!keys.every((key) => columns.has(key) && every(columns.get(key)!, rows, fits))) return undefined;
    for (const key of keys) columns.delete(key);
    return keys.map((key) => all.get(key)!);
  };
  const [labels] = take(["label"], (value) => value === undefined || typeof value === "string") ?? [];
  const [colors] = take(["color"], (value) => typeof value === "string" && /^#[\da-f]{6}$/.test(value)) ?? [];
  const [amounts] = take([owner === "node" ? "size" : "weight"], Number.isFinite) ?? [];
  const position =
    owner === "node" ? (take(["x", "y", "z"], Number.isFinite) ?? take(["x", "y"], Number.isFinite)) : undefined;
  const valuesOf = elementWriter(columns, (at, text) => `<attvalue for="${at}" value="${text}"/>`);

  const declared = Array.from(
    columns,
    ([key, column], at) => `      <attribute id="${at}" title="${escaped(key)}" type="${typeOf(column)}"/>\n`,
  );
  const declarations =
    columns.size === 0 ? "" : `    <attributes class="${owner}">\n${declared.join("")}    </attributes>\n`;
  const rest = (row: number): string => {
    let attributes = labels?.[row] === undefined ? "" : ` label="${escaped(labels[row])}"`;
    let content = valuesOf(row);
    content &&= `<attvalues>${content}</attvalues>`;
    if (amounts && owner === "edge") attributes += ` weight="${escaped(amounts[row])}"`;
    else if (amounts) content += `<viz:size value="${escaped(amounts[row])}"/>`;
    if (position)
      content += `<viz:position${position.map((axis, at) => ` ${"xyz"[at]}="${escaped(axis[row])}"`).join("")}/>`;
    if (colors) {
      const [r, g, b] = Buffer.from((colors[row] as string).slice(1), "hex");
      content += `<viz:color r="${r}" g="${g}" b="${b}"/>`;
    }
    return attributes + closed(owner, content);
  };
  return { declarations, rest };
}

/** Version 1.2, which more tools read than 1.3. */
export function* gexf(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => escaped(String(id)));
  const nodes = gexfParts("node", vertexColumnsOf(graph), graph.vertexCount);
  const edges = gexfParts("edge", graph.edgeColumns, graph.edgeCount);
  const own = graph.properties as Properties;
  const meta = ["creator", "keywords", "description"]
    .filter((key) => isSet(own[key]))
    .map((key) => `<${key}>${escaped(own[key])}</${key}>`);
  const name = isSet(own.name) ? ` name="${escaped(own.name)}"` : "";

  yield `${PROLOGUE}<gexf xmlns="http://www.gexf.net/1.2draft" xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">\n`;
  if (meta.length > 0) yield `  <meta>${meta.join("")}</meta>\n`;
  yield `  <graph defaultedgetype="${graph.directed ? "directed" : "undirected"}" mode="static"${name}>\n`;
  yield `${nodes.declarations}${edges.declarations}    <nodes>\n`;
  for (let vertex = 0; vertex < ids.length; vertex++) yield `      <node id="${ids[vertex]}"${nodes.rest(vertex)}`;
  yield "    </nodes>\n    <edges>\n";
  for (let edge = 0; edge < sources.length; edge++) {
    yield `      <edge id="${edge}" source="${ids[sources[edge]]}" target="${ids[targets[edge]]}"${edges.rest(edge)}`;
  }
  yield "    </edges>\n  </graph>\n</gexf>\n";
}
