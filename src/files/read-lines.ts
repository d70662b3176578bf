import { BOOLEAN } from "../errors/option-rules.js";
import { LINES, type TextOptions } from "../text/row-cutter.js";
import type { Source } from "../index.js";
import { readFiles, type FileInput } from "./file-source.js";
import { checkOptions, TEXT_RULES } from "./options.js";

/** Options of {@link readLines}. */
export interface ReadLinesOptions extends TextOptions {
  /** Leaves out lines that are empty or only white space. */
  readonly skipEmpty?: boolean;
}

/** The lines of a text file, without their ends. A path that ends in `.gz` is decompressed. */
export function readLines(input: FileInput, options: ReadLinesOptions = {}): Source<string> {
  checkOptions("readLines", options, { skipEmpty: BOOLEAN, ...TEXT_RULES });
  const { skipEmpty } = options;
  return readFiles("readLines", input, options, {
    identity: ["lines", skipEmpty],
    start: () => ({ syntax: LINES, layout: () => ({ format: "lines", skipEmpty }) }),
  });
}
