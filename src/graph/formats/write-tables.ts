import { preview } from "../../errors/message.js";
import { csvField } from "../../text/csv-field.js";
import type { Columns } from "../columns.js";
import { GraphError } from "../errors.js";
import type { AnyGraph } from "../graph.js";
import type { Id } from "../ids.js";
import { edgeColumnsBesideEnds, every, inPieces, vertexColumnsBesideId } from "./contents.js";
import { DIRECTIONS } from "./directions.js";
import { findUsualEnds, plainName } from "./header.js";
import { COMMENT } from "./list-syntax.js";
import { valueText } from "./values.js";

/** How to write the cells of a CSV file. */
export interface CsvStyle {
  readonly delimiter: string;
  readonly escapeFormulas: boolean;
}

/** Cells are trimmed when read, which would merge such an id with another. */
function checkId(id: Id, forbidden: RegExp): Id {
  if (typeof id === "number" || !forbidden.test(id)) return id;
  throw new GraphError(
    "INVALID_ID",
    `The id ${preview(id)} would not survive in this format. Use json, graphml or gexf`,
  );
}

function cellWriter({ delimiter, escapeFormulas }: CsvStyle): (value: unknown) => string {
  return (value) => {
    const text = valueText(value) ?? "";
    if (typeof value === "number" && !text.includes(delimiter)) return text;
    return csvField(text, delimiter, escapeFormulas);
  };
}

function* csvRows(
  names: string[],
  count: number,
  start: (row: number) => string,
  columns: Columns,
  style: CsvStyle,
): Generator<string> {
  const { delimiter } = style;
  const cell = cellWriter(style);
  const values = [...columns.values()];
  yield `${[...names, ...columns.keys()].map(cell).join(delimiter)}\n`;
  yield* inPieces(count, (row) => {
    let line = start(row);
    for (const column of values) line += delimiter + cell(column[row]);
    return `${line}\n`;
  });
}

function csvIds(graph: AnyGraph, style: CsvStyle): string[] {
  const cell = cellWriter(style);
  return Array.from(graph.structure.ids, (id) => cell(checkId(id, /^$|^\s|\s$/)));
}

export function vertexCsv(graph: AnyGraph, style: CsvStyle): Iterable<string> {
  const ids = csvIds(graph, style);
  return csvRows(["id"], graph.vertexCount, (vertex) => ids[vertex], vertexColumnsBesideId(graph), style);
}

export function edgeCsv(graph: AnyGraph, style: CsvStyle): Iterable<string> {
  const { sources, targets } = graph.structure;
  const { delimiter } = style;
  const ids = csvIds(graph, style);
  const columns = edgeColumnsBesideEnds(graph);
  // Direction goes in Gephi's column, which is also needed to keep a property from being taken for it.
  const lookalike = [...columns].some(
    ([key, values]) => plainName(key) === "type" && DIRECTIONS.has(plainName(valueText(values[0]) ?? "")),
  );
  const direction = graph.directed && !lookalike ? "" : delimiter + (graph.directed ? "Directed" : "Undirected");
  const names = direction ? ["source", "target", "Type"] : ["source", "target"];
  return csvRows(
    names,
    graph.edgeCount,
    (edge) => ids[sources[edge]] + delimiter + ids[targets[edge]] + direction,
    columns,
    style,
  );
}

export function* edgeList(graph: AnyGraph, delimiter: string): Generator<string> {
  const { sources, targets } = graph.structure;
  const weights = graph.edgeColumns.get("weight");
  const extra = graph.edgeKeys.find((key) => key !== "weight");
  if (
    extra !== undefined ||
    (weights && !every(weights, weights.length, (weight) => typeof (weight ?? 0) === "number"))
  ) {
    const message = `An edge list holds only numeric weights, not the property ${preview(extra ?? "weight")}. Use another format, such as csv`;
    throw new GraphError("INVALID_PROPERTY", message);
  }
  const ids = Array.from(graph.structure.ids, (id) => {
    const text = String(checkId(id, /^$|^\s|\s$|[\t\r\n]/));
    const isPlain =
      !COMMENT.test(text) && !/[\s",;|{]/.test(text) && !text.includes(delimiter) && !/^[-=>:→]+$/.test(text);
    return isPlain ? text : `"${text.replaceAll('"', '""')}"`;
  });
  yield `# ${graph.directed ? "Directed" : "Undirected"} graph\n`;
  // Other tools take a header for an edge, so there is one only where the first edge would be taken for a header.
  if (graph.edgeCount > 0 && findUsualEnds([ids[sources[0]], ids[targets[0]]].map((id) => id.replaceAll('"', "")))) {
    yield `${["source", "target", "weight"].join(delimiter)}\n`;
  }
  yield* inPieces(sources.length, (edge) => {
    const weight = valueText(weights?.[edge]);
    return `${ids[sources[edge]]}${delimiter}${ids[targets[edge]]}${weight === undefined ? "" : delimiter + weight}\n`;
  });
}
