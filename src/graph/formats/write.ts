import { resolve } from "node:path";
import { preview } from "../../errors/message.js";
import { Output } from "../../formats/output.js";
import { GraphError } from "../errors.js";
import { type AnyGraph, Graph } from "../graph.js";
import { checkNames } from "../options.js";
import { vertexColumnsBesideId } from "./contents.js";
import { checkFormat, extensionOf, formatOf, WRITABLE_FORMATS } from "./extensions.js";
import type { WritableGraphFormat, WriteGraphOptions } from "./options.js";
import { dot } from "./write-dot.js";
import { graphologyJson, nodeLinkJson } from "./write-json.js";
import { type CsvStyle, edgeCsv, edgeList, vertexCsv } from "./write-tables.js";
import { gexf, graphml } from "./write-xml.js";

type FileContent = [path: string, pieces: Iterable<string>];

/** The formats that hold a whole graph in one file. */
const DOCUMENTS = { json: nodeLinkJson, graphology: graphologyJson, graphml, gexf, dot };

/** Does the work of `writeGraph`. */
export async function write(path: string, graph: AnyGraph, options: WriteGraphOptions): Promise<void> {
  checkNames("writeGraph", options, ["format", "signal", "vertices", "delimiter", "escapeFormulas"]);
  if (typeof path !== "string" || !(graph instanceof Graph)) {
    throw new GraphError(
      "INVALID_OPTION",
      `writeGraph takes a path and then a Graph, not ${preview(path)} and ${preview(graph)}`,
    );
  }
  const format = formatToWrite(path, options.format);
  if (format === "csv" || format === "edgelist")
    return writeFiles(tables(path, format, graph, options), options.signal);
  if (options.vertices)
    throw new GraphError("INVALID_OPTION", `A ${format} file holds its vertices itself: leave out \`vertices\``);
  return writeFiles([[path, DOCUMENTS[format](graph)]], options.signal);
}

function formatToWrite(path: string, given: string | undefined): WritableGraphFormat {
  const format = given ?? formatOf(path);
  if (format !== undefined) return checkFormat(format, WRITABLE_FORMATS, "write");
  throw new GraphError(
    "INVALID_OPTION",
    `The name ${preview(path)} gives no format. Set \`format\` to one of: ${WRITABLE_FORMATS.join(", ")}`,
  );
}

export function csvStyle(path: string, { delimiter, escapeFormulas = true }: WriteGraphOptions): CsvStyle {
  return { delimiter: delimiter ?? (extensionOf(path) === ".tsv" ? "\t" : ","), escapeFormulas };
}

function tables(path: string, format: "csv" | "edgelist", graph: AnyGraph, options: WriteGraphOptions): FileContent[] {
  const { vertices, delimiter = "\t" } = options;
  if (!/^[^"\r\n]+$/.test(delimiter)) {
    throw new GraphError(
      "INVALID_OPTION",
      `delimiter must be text without quotes or line breaks, not ${preview(delimiter)}`,
    );
  }
  if (vertices === undefined) checkEdgesSuffice(graph);
  const edges: FileContent = [
    path,
    format === "csv" ? edgeCsv(graph, csvStyle(path, options)) : edgeList(graph, delimiter),
  ];
  if (!vertices) return [edges];
  if (resolve(vertices) === resolve(path) || formatOf(vertices) !== "csv") {
    throw new GraphError(
      "INVALID_OPTION",
      `\`vertices\` must name another file, ending in .csv or .tsv, not ${preview(vertices)}`,
    );
  }
  const style = csvStyle(vertices, format === "csv" ? options : { escapeFormulas: options.escapeFormulas });
  return [edges, [vertices, vertexCsv(graph, style)]];
}

function checkEdgesSuffice(graph: AnyGraph): void {
  const { outgoing, incoming, structure } = graph;
  const refuse = (lost: string): never => {
    const advice = "Name a second file with `vertices`, set `vertices: false`, or use json, graphml or gexf";
    throw new GraphError("INVALID_OPTION", `A file of edges alone would lose ${lost}. ${advice}`);
  };
  for (const key of vertexColumnsBesideId(graph).keys()) refuse(`the vertex property ${preview(key)}`);
  for (let vertex = 0; vertex < graph.vertexCount; vertex++) {
    const hasEdge =
      outgoing.offsets[vertex + 1] > outgoing.offsets[vertex] ||
      incoming.offsets[vertex + 1] > incoming.offsets[vertex];
    if (!hasEdge) refuse(`the vertex ${preview(structure.ids[vertex])}, which has no edge`);
  }
}

/** Puts no file in place until all are complete, so that a failure cannot leave new edges beside old vertices. */
export async function writeFiles(files: FileContent[], signal: AbortSignal | undefined): Promise<void> {
  const unfinished: Output[] = [];
  try {
    for (const [path, pieces] of files) {
      signal?.throwIfAborted();
      const output = await Output.open(path);
      unfinished.push(output);
      for (const piece of pieces) {
        const backlog = output.write(piece);
        if (backlog) await backlog.then(() => signal?.throwIfAborted());
      }
    }
    signal?.throwIfAborted();
    for (; unfinished.length > 0; unfinished.shift()) await unfinished[0].finish();
  } finally {
    for (const output of unfinished) await output.abort();
  }
}
