import type { Collector } from "../index.js";
import { fileCollector, type RowEncoder, type WrittenFile } from "./file-collector.js";
import { toJson, Unwritable } from "../formats/json-text.js";
import { encodeJsonLine } from "./json-bytes.js";
import { checkNames, toPath } from "./options.js";

const ENCODER: RowEncoder<null> = {
  opening: "",
  encode(row, buffer) {
    if (row === undefined) throw new Unwritable("it is undefined. Does the last step return its result?");
    if (!buffer.tryEncode(encodeJsonLine, row)) buffer.append(`${toJson(row)}\n`);
  },
  state: () => null,
};

/**
 * Writes each result as one line of JSON. The file appears, or replaces the old one, only if the join succeeds.
 * A path that ends in `.gz` is compressed, and `-` is standard output.
 */
export function writeJsonl(path: string | URL): Collector<unknown, WrittenFile>;
export function writeJsonl(path: string | URL, options: object = {}): Collector<unknown, WrittenFile> {
  checkNames("writeJsonl", options, []);
  return fileCollector(toPath("writeJsonl", path), () => ENCODER);
}
