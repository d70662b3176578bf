import { preview } from "../../errors/message.js";
import { readText } from "../../formats/lines.js";
import { GraphError } from "../errors.js";
import type { Graph } from "../graph.js";
import { checkNames } from "../options.js";
import { Draft, type Text } from "./draft.js";
import { checkFormat, formatOf, READABLE_FORMATS } from "./extensions.js";
import type { ReadableGraphFormat, ReadGraphOptions, VertexFile } from "./options.js";
import { readCsvRows, type RowLayout } from "./read-csv.js";
import { readListRows } from "./read-list.js";
import { AdjacencyTable, EdgeTable, type Table, VertexTable } from "./tables.js";

const TABLE_OPTIONS = [
  "vertices",
  "source",
  "target",
  "header",
  "columns",
  "types",
  "decimal",
  "delimiter",
  "skipLines",
] as const;
const OTHER_LANGUAGE = /^\s*(?:(?:strict\s+)?(?:di)?graph\b[^\r\n]{0,200}\s{0,20}[{[]\s|%%MatrixMarket|\*vertices\s)/i;

/** Does the work of `readGraph`. */
export async function read(path: string, options: ReadGraphOptions): Promise<Graph> {
  checkNames("readGraph", options, [
    "format",
    "directed",
    "type",
    "encoding",
    "signal",
    "escapeFormulas",
    ...TABLE_OPTIONS,
  ]);
  checkOptions(path, options);
  const draft = new Draft(options);
  const { vertices } = options;
  if (vertices !== undefined) await readVertices(typeof vertices === "string" ? { path: vertices } : vertices, draft);
  const named = options.format ?? formatOf(path);
  const format = named === undefined ? undefined : checkFormat(named, READABLE_FORMATS, "read");
  await withText(path, draft, (text, start) => readEdges(format ?? guessFormat(start), text, start, draft));
  return draft.finish();
}

function checkOptions(
  path: string,
  { directed, encoding, decimal, delimiter, skipLines = 0, types = {} }: ReadGraphOptions,
): void {
  const refuse = (name: string, expected: string, value: unknown): never => {
    throw new GraphError("INVALID_OPTION", `${name} must be ${expected}, not ${preview(value)}`);
  };
  if (typeof path !== "string") refuse("The file", "a path", path);
  if (directed !== undefined && typeof directed !== "boolean") refuse("directed", "true or false", directed);
  if (decimal !== undefined && decimal !== "." && decimal !== ",") refuse("decimal", '"." or ","', decimal);
  if (delimiter !== undefined && !/^[^"\r\n]+$/.test(delimiter))
    refuse("delimiter", "text without quotes or line breaks", delimiter);
  try {
    new TextDecoder(encoding);
  } catch {
    refuse("encoding", 'a name such as "windows-1252"', encoding);
  }
  if (!Number.isInteger(skipLines) || skipLines < 0) refuse("skipLines", "a whole number, 0 or more", skipLines);
  for (const [key, type] of Object.entries(types)) {
    if (!["string", "number", "boolean"].includes(type))
      refuse(`The type of ${key}`, "string, number or boolean", type);
  }
}

function guessFormat(start: string): ReadableGraphFormat {
  if (/^\s*<(?:[?!]|graphml|gexf)/.test(start)) return "graphml";
  return /^\s*\{\s*(?:"|$)/.test(start) ? "json" : "edgelist";
}

async function readEdges(format: ReadableGraphFormat, text: Text, start: string, draft: Draft): Promise<void> {
  if (format === "csv") return fill(new EdgeTable(draft, true), readCsvRows, text, draft);
  if (format === "adjacency") return fill(new AdjacencyTable(draft), readListRows, text, draft);
  if (format === "edgelist") {
    if (OTHER_LANGUAGE.test(start)) {
      throw draft.error(
        "BAD_FORMAT",
        `this is DOT, GML, Pajek or Matrix Market. Convert it to one of: ${READABLE_FORMATS.join(", ")}`,
      );
    }
    return fill(new EdgeTable(draft, false), readListRows, text, draft);
  }
  const misplaced = TABLE_OPTIONS.find((name) => draft.options[name] !== undefined);
  if (misplaced)
    throw new GraphError(
      "INVALID_OPTION",
      `\`${misplaced}\` is for CSV files and edge lists, and ${draft.file} is neither`,
    );
  if (format === "json" || format === "graphology") return (await import("./read-json.js")).readJson(text, draft);
  return (await import("./read-xml.js")).readXml(text, draft);
}

function readVertices(file: VertexFile, draft: Draft): Promise<void> {
  const { path, id } = file;
  checkOptions(path, file);
  draft.vertexFile = path;
  const isCsv = formatOf(path) === "csv";
  return withText(path, draft, (text) =>
    fill(new VertexTable(draft, isCsv, id), isCsv ? readCsvRows : readListRows, text, draft, file),
  );
}

async function fill(
  table: Table,
  readRows: typeof readCsvRows,
  text: Text,
  draft: Draft,
  layout: RowLayout = draft.options,
): Promise<void> {
  await readRows(text, draft, table, layout);
  table.finish();
}

/** Opens a file once, so that a pipe works too, and shows `use` how it starts. */
async function withText(path: string, draft: Draft, use: (text: Text, start: string) => Promise<void>): Promise<void> {
  const { encoding, signal } = draft.options;
  signal?.throwIfAborted();
  draft.file = path === "-" ? "stdin" : path;
  draft.line = undefined;
  const pieces = readText(path, { encoding });
  try {
    let start = "";
    for (let next; !(next = await pieces.next()).done;) {
      start += next.value;
      if (/\S/.test(next.value)) break;
    }
    const text = async function* (): Text {
      yield start;
      for await (const piece of pieces) {
        signal?.throwIfAborted();
        yield piece;
      }
    };
    await use(text(), start);
  } finally {
    await pieces.return(undefined);
    // The CSV reader takes an abort for a failed read, and wraps it.
    signal?.throwIfAborted();
  }
}
