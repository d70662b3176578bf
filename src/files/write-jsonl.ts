import type { OutputBuffer } from "../text/output-buffer.js";
import type { Collector } from "../index.js";
import { fileCollector, type RowEncoder, type WrittenFile } from "./file-collector.js";
import { toJson, Unwritable } from "../text/json-text.js";
import { JsonLineEncoder } from "./json-bytes.js";
import { checkOptions, toPath } from "./options.js";

class JsonlEncoder implements RowEncoder<null> {
  readonly opening = "";
  private readonly plainData = new JsonLineEncoder();

  encode(row: unknown, buffer: OutputBuffer): void {
    if (row === undefined) throw new Unwritable("it is undefined. Does the last step return its result?");
    if (!buffer.tryEncode(this.plainData, row)) buffer.append(`${toJson(row)}\n`);
  }

  state(): null {
    return null;
  }
}

/**
 * Writes each result as one line of JSON. The file appears, or replaces the old one, only if the join succeeds.
 * A path that ends in `.gz` is compressed, and `-` is standard output.
 */
export function writeJsonl(path: string | URL): Collector<unknown, WrittenFile>;
export function writeJsonl(path: string | URL, options: object = {}): Collector<unknown, WrittenFile> {
  checkOptions("writeJsonl", options, {});
  return fileCollector(toPath("writeJsonl", path), () => new JsonlEncoder());
}
