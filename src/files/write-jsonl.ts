import type { Collector } from "../index.js";
import { toJson, Unwritable } from "../text/json-text.js";
import type { WrittenFile } from "./file-collection.js";
import { checkOptions, toPath } from "./options.js";
import { encodePart, textCollector, type RowEncoder, type TextPart } from "./text-collector.js";

const ENCODER: RowEncoder = {
  layout: { columns: null, style: { format: "jsonl" } },
  opening: () => "",
  encode(row) {
    if (row === undefined) throw new Unwritable("it is undefined. Does the last step return its result?");
    return `${toJson(row)}\n`;
  },
};

/**
 * Writes each result as one line of JSON. The file appears, or replaces the old one, only if the join succeeds.
 * A path that ends in `.gz` is compressed, and `-` is standard output.
 */
export function writeJsonl(path: string | URL): Collector<unknown, WrittenFile>;
export function writeJsonl(path: string | URL, options: object = {}): Collector<unknown, WrittenFile> {
  checkOptions("writeJsonl", options, {});
  return textCollector(toPath("writeJsonl", path), {
    style: ENCODER.layout.style,
    encoder: () => ENCODER,
    parts: { collect: jsonlPart, exported: { module: "millrace/files", name: "jsonlPart" } },
  });
}

/** @internal */
export function jsonlPart(rows: readonly unknown[]): TextPart | undefined {
  return encodePart(rows, ENCODER);
}
