import type { Column, Columns, Properties } from "../columns.js";
import type { AnyGraph } from "../graph.js";
import { every, inPieces, vertexColumnsOf } from "./contents.js";
import { jsonText, PROPERTIES_INSTRUCTION } from "./values.js";
import { closed, elementWriter, escaped, PROLOGUE, typeOf } from "./xml-text.js";

const NATIVE_PROPERTIES = ["name", "creator", "keywords", "description"];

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

/** A processing instruction, which other tools ignore. XML has no escapes inside one, so JSON's are used. */
function instruction(properties: Properties): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `<?${PROPERTIES_INSTRUCTION} ${jsonText(properties).replace(/>|[^ -~]/g, escape)}?>`;
}

/** Version 1.2, which more tools read than 1.3. */
export function* gexf(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => escaped(String(id)));
  const nodes = gexfParts("node", vertexColumnsOf(graph), graph.vertexCount);
  const edges = gexfParts("edge", graph.edgeColumns, graph.edgeCount);
  const own = Object.entries(graph.properties as Properties);
  const isNative = ([key, value]: [string, unknown]): boolean =>
    NATIVE_PROPERTIES.includes(key) && typeof value === "string" && value.trim() !== "";
  const { name, ...described } = Object.fromEntries(own.filter(isNative));
  const meta = Object.entries(described).map(([key, value]) => `<${key}>${escaped(value)}</${key}>`);
  const others = own.filter((entry) => !isNative(entry));

  yield `${PROLOGUE}<gexf xmlns="http://www.gexf.net/1.2draft" xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">\n`;
  if (meta.length > 0) yield `  <meta>${meta.join("")}</meta>\n`;
  if (others.length > 0) yield `  ${instruction(Object.fromEntries(others))}\n`;
  yield `  <graph defaultedgetype="${graph.directed ? "directed" : "undirected"}" mode="static"${name ? ` name="${escaped(name)}"` : ""}>\n`;
  yield `${nodes.declarations}${edges.declarations}    <nodes>\n`;
  yield* inPieces(ids.length, (vertex) => `      <node id="${ids[vertex]}"${nodes.rest(vertex)}`);
  yield "    </nodes>\n    <edges>\n";
  yield* inPieces(
    sources.length,
    (edge) =>
      `      <edge id="${edge}" source="${ids[sources[edge]]}" target="${ids[targets[edge]]}"${edges.rest(edge)}`,
  );
  yield "    </edges>\n  </graph>\n</gexf>\n";
}
