import { preview } from "../../errors/message.js";
import { FileError } from "../../text/file-error.js";
import { readText, refuseCodeFence } from "../../text/lines.js";
import { GraphError } from "../errors.js";
import type { Graph } from "../graph.js";
import { checkOptions } from "../options.js";
import { AdjacencyTable } from "./adjacency-table.js";
import { GraphImporter, type Text } from "./importer.js";
import { EdgeTable } from "./edge-table.js";
import { checkFormat, formatOf, READABLE_FORMATS } from "./extensions.js";
import { MatrixGuard } from "./not-edges.js";
import type { ReadableGraphFormat, ReadGraphOptions, VertexFile } from "./options.js";
import { readCsvRows, type RowLayout } from "./read-csv.js";
import { readListRows } from "./read-list.js";
import { READ_RULES, TABLE_RULES, VERTEX_FILE_RULES } from "./rules.js";
import type { Table } from "./table.js";
import { VertexTable } from "./vertex-table.js";

const OTHER_LANGUAGE = /^\s*(?:(?:strict\s+)?(?:di)?graph\b[^\r\n]{0,200}\s{0,20}[{[]\s|%%MatrixMarket|\*vertices\s)/i;

/** Does the work of `readGraph`. */
export async function read(path: string, options: ReadGraphOptions): Promise<Graph> {
  if (typeof path !== "string") throw new GraphError("INVALID_OPTION", `readGraph takes a path, not ${preview(path)}`);
  checkOptions("readGraph", options, READ_RULES);
  const importer = new GraphImporter(options);
  const { vertices } = options;
  if (vertices !== undefined)
    await readVertices(typeof vertices === "string" ? { path: vertices } : vertices, importer);
  const named = options.format ?? formatOf(path);
  const format = named === undefined ? undefined : checkFormat(named, READABLE_FORMATS, "read");
  await withText(path, importer, (text, start) => readEdges(format ?? guessFormat(start), text, start, importer));
  return importer.finish();
}

function guessFormat(start: string): ReadableGraphFormat {
  if (/^\s*<(?:[?!]|graphml|gexf)/.test(start)) return "graphml";
  return /^\s*\{\s*(?:"|$)/.test(start) ? "json" : "edgelist";
}

async function readEdges(
  format: ReadableGraphFormat,
  text: Text,
  start: string,
  importer: GraphImporter,
): Promise<void> {
  if (format === "csv") return fill(new EdgeTable(importer, true), readCsvRows, text, importer);
  if (format === "adjacency") return fill(new AdjacencyTable(importer), readListRows, text, importer);
  if (format === "edgelist") {
    if (OTHER_LANGUAGE.test(start)) {
      throw importer.error(
        "BAD_FORMAT",
        `this is DOT, GML, Pajek or Matrix Market. Convert it to one of: ${READABLE_FORMATS.join(", ")}`,
      );
    }
    return fill(new EdgeTable(importer, false), readListRows, text, importer);
  }
  const misplaced = Object.keys(TABLE_RULES).find(
    (name) => importer.options[name as keyof typeof TABLE_RULES] !== undefined,
  );
  if (misplaced)
    throw new GraphError(
      "INVALID_OPTION",
      `\`${misplaced}\` is for CSV files and edge lists, and ${importer.file} is neither`,
    );
  if (format === "json" || format === "graphology") return (await import("./read-json.js")).readJson(text, importer);
  return (await import("./read-xml.js")).readXml(text, importer);
}

function readVertices(file: VertexFile, importer: GraphImporter): Promise<void> {
  const { path, id } = checkOptions<VertexFile>("vertices", file, VERTEX_FILE_RULES, "path");
  importer.vertexFile = path;
  const isCsv = formatOf(path) === "csv";
  return withText(path, importer, (text) =>
    fill(new VertexTable(importer, isCsv, id), isCsv ? readCsvRows : readListRows, text, importer, file),
  );
}

async function fill(
  table: Table,
  readRows: typeof readCsvRows,
  text: Text,
  importer: GraphImporter,
  layout: RowLayout = importer.options,
): Promise<void> {
  const guard = new MatrixGuard(table, importer);
  try {
    await readRows(text, importer, guard, layout);
  } finally {
    guard.check();
  }
  table.finish();
}

/** Opens a file once, so that a pipe works too, and shows `use` how it starts. */
async function withText(
  path: string,
  importer: GraphImporter,
  use: (text: Text, start: string) => Promise<void>,
): Promise<void> {
  const { encoding, signal } = importer.options;
  signal?.throwIfAborted();
  importer.file = path === "-" ? "stdin" : path;
  importer.line = importer.columnNames = undefined;
  const pieces = readText(path, { encoding });
  try {
    let start = "";
    for (let next; !(next = await pieces.next()).done;) {
      start += next.value;
      if (/\S/.test(next.value)) break;
    }
    refuseCodeFence(importer.file, start, 1);
    const text = async function* (): Text {
      yield start;
      for await (const piece of pieces) {
        signal?.throwIfAborted();
        yield piece;
      }
    };
    await use(text(), start);
  } catch (error) {
    if (!(error instanceof FileError) || error.code !== "ROW_TOO_LARGE") throw error;
    // The shared readers advise an option that `readGraph` does not have.
    const problem =
      "a line may have 256 MiB, and a CSV row 16 MiB. Save the file with line breaks, or shorten the value";
    throw new FileError(error.code, error.file, error.line, problem);
  } finally {
    await pieces.return(undefined);
    // The CSV reader takes an abort for a failed read, and wraps it.
    signal?.throwIfAborted();
  }
}
