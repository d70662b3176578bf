import { resolve } from "node:path";
import { preview } from "../../errors/message.js";
import { type FileContent, writeFiles } from "../../text/output.js";
import { GraphError } from "../errors.js";
import { type AnyGraph, Graph } from "../graph.js";
import { checkOptions } from "../options.js";
import { checkFormat, extensionOf, formatOf, WRITABLE_FORMATS } from "./extensions.js";
import { checkEdgesSuffice, checkNoOwnProperties } from "./losses.js";
import type { WritableGraphFormat, WriteGraphOptions } from "./options.js";
import { WRITE_RULES } from "./rules.js";
import { dot } from "./write-dot.js";
import { gexf } from "./write-gexf.js";
import { graphml } from "./write-graphml.js";
import { graphologyJson, nodeLinkJson } from "./write-json.js";
import { type CsvStyle, edgeCsv, edgeList, vertexCsv } from "./write-tables.js";

/** The formats that hold a whole graph in one file. */
const DOCUMENTS = { json: nodeLinkJson, graphology: graphologyJson, graphml, gexf, dot };

/** Does the work of `writeGraph`. */
export async function write(path: string, graph: AnyGraph, options: WriteGraphOptions): Promise<void> {
  checkOptions("writeGraph", options, WRITE_RULES);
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
  if (vertices === undefined) checkEdgesSuffice(graph);
  if (vertices !== false && options.properties !== false) checkNoOwnProperties(graph);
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
