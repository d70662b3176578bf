import { Readable } from "node:stream";
import { unguardFormula } from "../../text/csv-field.js";
import { readCsvRecords } from "../../text/csv-table.js";
import type { GraphImporter, Text } from "./importer.js";
import { findUsualEnds, findUsualId } from "./header.js";
import type { ReadGraphOptions } from "./options.js";
import type { RowSink } from "./table.js";

/** What the row readers need to know of one file. */
export type RowLayout = Pick<ReadGraphOptions, "delimiter" | "skipLines">;

/** NumPy, for one, writes the header as a comment. */
function isComment(line: string): boolean {
  // A row may start with a hashtag.
  if (!/^[#%](?: |[^,;\t|]*$)/.test(line)) return false;
  const names = line.split(/[,;\t|]/);
  return findUsualEnds(names) === undefined && findUsualId(names) === undefined;
}

/** Empties the comments above the table, which keeps the numbers of the lines below. */
async function* withoutOpeningComments(text: Text): AsyncGenerator<Buffer> {
  let opening = true;
  const blank = (line: string): string => {
    opening &&= isComment(line) || line.trim() === "";
    return opening ? "" : line;
  };
  for await (const piece of text) yield Buffer.from(opening ? piece.replace(/[^\r\n]+/g, blank) : piece);
}

/** Gives `table` every record of a CSV file. */
export async function readCsvRows(
  text: Text,
  importer: GraphImporter,
  table: RowSink,
  { delimiter, skipLines }: RowLayout,
): Promise<void> {
  const { escapeFormulas } = importer.options;
  const input = { name: importer.file, stream: Readable.from(withoutOpeningComments(text)) };
  for await (const { records, lines, delimiter: found } of readCsvRecords(input, { delimiter, skipLines })) {
    importer.delimiter = found;
    records.forEach((record, index) => {
      for (let field = 0; field < record.length; field++) {
        const cell = record[field].trim();
        record[field] = escapeFormulas ? unguardFormula(cell) : cell;
      }
      importer.line = lines[index];
      table.add(record);
    });
  }
}
