import { BOOLEAN } from "../errors/option-rules.js";
import { LineReader, type FileCursor } from "../text/lines.js";
import type { TextOptions } from "../text/text-input.js";
import { BadItem, type Source } from "../index.js";
import { FileSource } from "./file-source.js";
import { checkOptions, TEXT_RULES, toPath } from "./options.js";

/** Options of {@link readLines}. */
export interface ReadLinesOptions extends TextOptions {
  /** Leaves out lines that are empty or only white space. */
  readonly skipEmpty?: boolean;
}

/**
 * The lines of a text file, without their ends. A path that ends in `.gz` is decompressed,
 * and `-` is standard input.
 */
export function readLines(path: string | URL, options: ReadLinesOptions = {}): Source<string, FileCursor> {
  checkOptions("readLines", options, { skipEmpty: BOOLEAN, ...TEXT_RULES });
  return new FileSource<string>(toPath("readLines", path), options, {
    identity: ["lines", options.skipEmpty],
    start(input, cursor) {
      const reader = new LineReader(input, cursor?.line);
      return async () => {
        for (let batch; (batch = await reader.read());) {
          const { lines, error, cursorAfter } = batch;
          if (error) return { items: [new BadItem(lines[0], error)], cursorAfter };
          if (!options.skipEmpty) return { items: lines, cursorAfter };
          const kept = [...lines.keys()].filter((index) => lines[index].trim() !== "");
          if (kept.length === 0) continue;
          return { items: kept.map((index) => lines[index]), cursorAfter: (index) => cursorAfter(kept[index]) };
        }
        return undefined;
      };
    },
  });
}
