import type { StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../errors/message.js";
import { FileError } from "../formats/file-error.js";
import { LineReader, type FileCursor, type LineBatch } from "../formats/lines.js";
import type { TextOptions } from "../formats/text-input.js";
import { BadItem, type Source } from "../index.js";
import { FileSource } from "./file-source.js";
import { JsonLineParser } from "./json-parse.js";
import { checkNames, checkSchema, checkTextOptions, toPath } from "./options.js";
import { validateRows } from "./validate.js";

/** Options of {@link readJsonl}. */
export interface ReadJsonlOptions<Row = unknown> extends TextOptions {
  /** Any Standard Schema, such as one from Zod or Valibot. It checks, converts and types each row. */
  readonly schema?: StandardSchemaV1<unknown, Row>;
}

/**
 * The values of a file with one JSON value on each line. Empty lines are skipped, and an integer too large for a
 * number becomes a BigInt. A path that ends in `.gz` is decompressed, and `-` is standard input.
 */
export function readJsonl<Row = unknown>(
  path: string | URL,
  options: ReadJsonlOptions<Row> = {},
): Source<Row, FileCursor> {
  checkNames("readJsonl", options, ["schema", "encoding", "maxRowBytes"]);
  checkTextOptions("readJsonl", options);
  checkSchema("readJsonl", options.schema);
  return new FileSource<Row>(toPath("readJsonl", path), options, {
    identity: ["jsonl"],
    start(input, cursor) {
      const reader = new LineReader(input, cursor?.line);
      const parser = new JsonLineParser();
      return async () => {
        for (let batch; (batch = await reader.read());) {
          const { firstLine, cursorAfter } = batch;
          const { rows, lines } = parseLines(parser, batch, input.name);
          if (rows.length === 0) continue;
          if (options.schema) await validateRows(options.schema, rows, input.name, lines);
          return {
            items: rows as Row[],
            cursorAfter: (index) => cursorAfter(lines[index] - firstLine),
          };
        }
        return undefined;
      };
    },
  });
}

function parseLines(parser: JsonLineParser, batch: LineBatch, file: string): { rows: unknown[]; lines: number[] } {
  if (batch.error) return { rows: [new BadItem(batch.lines[0], batch.error)], lines: [batch.firstLine] };
  const rows: unknown[] = [];
  const lines: number[] = [];
  for (let index = 0; index < batch.lines.length; index++) {
    // This also drops the byte order mark that joining two files leaves in the middle.
    const text = batch.lines[index].trim();
    if (text === "") continue;
    const line = batch.firstLine + index;
    lines.push(line);
    try {
      rows.push(parser.parse(text));
    } catch (cause) {
      // A document spread over lines has some that are valid alone, and they would pass as rows.
      if (line === 1 && (text === "[" || text === "{")) {
        throw new FileError(
          "BAD_FORMAT",
          file,
          line,
          "this is one JSON document, but JSON Lines has a whole value on each line",
        );
      }
      const error = new FileError("BAD_ROW", file, line, `not valid JSON: ${messageOf(cause)}`, { cause });
      rows.push(new BadItem(batch.lines[index], error));
    }
  }
  return { rows, lines };
}
