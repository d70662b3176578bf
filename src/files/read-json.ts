import type { StandardSchemaV1 } from "@standard-schema/spec";
import { SCHEMA } from "../errors/option-rules.js";
import { FileError } from "../text/file-error.js";
import { JsonArrayScanner } from "../text/json-array.js";
import { countOf } from "../text/lines.js";
import { LINES, type Cut, type RowCutter, type TextOptions } from "../text/row-cutter.js";
import type { Source } from "../index.js";
import { readFiles, type FileInput } from "./file-source.js";
import { checkOptions, TEXT_RULES } from "./options.js";

/** Options of {@link readJsonl} and {@link readJson}. */
export interface ReadJsonlOptions<Row = unknown> extends TextOptions {
  /** Any Standard Schema, such as one from Zod or Valibot. It checks, converts and types each row. */
  readonly schema?: StandardSchemaV1<unknown, Row>;
}

const RULES = { schema: SCHEMA, ...TEXT_RULES };
const OPEN_ARRAY = 0x5b;
const DOCUMENT = "this is one JSON document, but JSON Lines has a row on each line. Use readJson for an array of rows";

/**
 * The values of a file with one JSON value on each line. Empty lines are skipped, and an integer too large for a
 * number becomes a BigInt. A path that ends in `.gz` is decompressed.
 */
export function readJsonl<Row = unknown>(input: FileInput, options: ReadJsonlOptions<Row> = {}): Source<Row> {
  checkOptions("readJsonl", options, RULES);
  return readFiles("readJsonl", input, options, {
    identity: ["jsonl"],
    start: (cutter) => ({
      syntax: LINES,
      async layout(cut) {
        if (cut.line === 1 && (await isDocument(cutter, cut)))
          throw new FileError("BAD_FORMAT", cutter.input.name, 1, DOCUMENT);
        return { format: "jsonl" };
      },
    }),
  });
}

/** The items of a file that is one JSON array, read one at a time. Otherwise it is like {@link readJsonl}. */
export function readJson<Row = unknown>(input: FileInput, options: ReadJsonlOptions<Row> = {}): Source<Row> {
  checkOptions("readJson", options, RULES);
  return readFiles("readJson", input, options, {
    identity: ["json"],
    async start(cutter) {
      const { input } = cutter;
      const refuse = (problem: string): FileError => new FileError("BAD_FORMAT", input.name, cutter.line, problem);
      for (let blank = 1; blank > 0;) {
        await input.fill(0);
        const [space] = /^[ \t\r\n]*/.exec(input.buffer.toString("latin1", 0, 4096))!;
        cutter.line += countOf("\n", space, 0, (blank = space.length));
        input.take(blank);
      }
      if (input.buffer[0] !== OPEN_ARRAY)
        throw refuse("this is not a JSON array. Use readJsonl for a value on each line");
      return {
        syntax: (text, ended) => new JsonArrayScanner(text, ended),
        layout({ bytes, exceeds }) {
          if (!exceeds && input.ended && input.buffer.length === 0 && !isClosed(bytes))
            throw refuse("the JSON is cut short");
          return { format: "json" };
        },
      };
    },
  });
}

/** Whether the last row is the array's closing bracket. */
function isClosed(bytes: Buffer): boolean {
  const text = bytes.toString("latin1");
  const scanner = new JsonArrayScanner(text, true);
  let start = 0;
  for (let end; (end = scanner.next(start)) < text.length;) start = end;
  return text[start] === "]";
}

/** One JSON document would pass as a single row, or as the few of its lines that are valid alone. */
async function isDocument({ input }: RowCutter, { bytes, exceeds }: Cut): Promise<boolean> {
  const text = bytes.toString("latin1").trimStart();
  if (/^(?:[[{]|\[[ \t]*\{.*[,{])[ \t]*[\r\n]/.test(text)) return true;
  if (!text.startsWith("[") || /[\r\n]\s*\S/.test(text)) return false;
  // Rows may be arrays too, and `writeJsonl` gives a lone one such as [1,2] a line end.
  const mayBeRow = text.endsWith("\n") && !/^\[\s*[{\]]/.test(text) && !/\.json(?:\.gz)?$/i.test(input.name);
  if (mayBeRow && !exceeds) return false;
  const isBlank = (bytes: Buffer): boolean => bytes.toString().trim() === "";
  await input.fill(4096, (_, chunk) => !isBlank(chunk));
  return input.ended && isBlank(input.buffer);
}
