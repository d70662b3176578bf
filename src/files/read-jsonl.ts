import type { StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../errors/message.js";
import { FileError } from "../text/file-error.js";
import { LineReader, type FileCursor, type LineBatch } from "../text/lines.js";
import type { TextOptions } from "../text/text-input.js";
import { BadItem, type Source } from "../index.js";
import { FileSource } from "./file-source.js";
import { JsonLineParser } from "./json-parse.js";
import { checkOptions, SCHEMA, TEXT_RULES, toPath } from "./options.js";
import { validateRows } from "./validate.js";

const LF = 10;
const CR = 13;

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
  checkOptions("readJsonl", options, { schema: SCHEMA, ...TEXT_RULES });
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
  parser.load(batch.text);
  for (let index = 0, start = 0; index < batch.lines.length; index++) {
    const text = batch.lines[index];
    const line = batch.firstLine + index;
    let row;
    try {
      row = parser.parse(text, start);
    } catch (cause) {
      // A document spread over lines has some that are valid alone, and they would pass as rows.
      if (line === 1 && /^\s*[[{]\s*$/.test(text)) {
        throw new FileError(
          "BAD_FORMAT",
          file,
          line,
          "this is one JSON document, but JSON Lines has a whole value on each line",
        );
      }
      const error = new FileError("BAD_ROW", file, line, `not valid JSON: ${messageOf(cause)}`, { cause });
      row = new BadItem(text, error);
    }
    start += text.length;
    start += batch.text.charCodeAt(start) === CR && batch.text.charCodeAt(start + 1) === LF ? 2 : 1;
    if (row === undefined) continue;
    rows.push(row);
    lines.push(line);
  }
  return { rows, lines };
}
