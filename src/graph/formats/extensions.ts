import { extname } from "node:path";
import { preview } from "../../errors/message.js";
import { GraphError } from "../errors.js";
import type { ReadableGraphFormat, WritableGraphFormat } from "./options.js";

const TWO_WAY = ["edgelist", "csv", "json", "graphology", "graphml", "gexf"] as const;
export const READABLE_FORMATS: readonly ReadableGraphFormat[] = [...TWO_WAY, "adjacency"];
export const WRITABLE_FORMATS: readonly WritableGraphFormat[] = [...TWO_WAY, "dot"];

const FORMAT_BY_EXTENSION = new Map(
  Object.entries({
    edgelist: [".txt", ".edges", ".edgelist", ".el", ".e"],
    adjacency: [".adjlist", ".adj"],
    csv: [".csv", ".tsv"],
    json: [".json"],
    graphml: [".graphml"],
    gexf: [".gexf"],
    dot: [".dot", ".gv"],
    // Named so that they are refused: parts of them would pass as an edge list.
    GML: [".gml"],
    Pajek: [".net"],
    "Matrix Market": [".mtx"],
  }).flatMap(([format, extensions]) => extensions.map((extension) => [extension, format] as const)),
);

/** In lower case, and ignoring a final `.gz`. */
export function extensionOf(path: string): string {
  return extname(path.replace(/\.gz$/i, "")).toLowerCase();
}

export function formatOf(path: string): string | undefined {
  return FORMAT_BY_EXTENSION.get(extensionOf(path));
}

export function checkFormat<Format extends string>(format: string, known: readonly Format[], verb: string): Format {
  if (known.includes(format as Format)) return format as Format;
  throw new GraphError(
    "INVALID_OPTION",
    `Cannot ${verb} the format ${preview(format)}. Use one of: ${known.join(", ")}`,
  );
}
