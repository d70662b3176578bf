import { Readable } from "node:stream";
import { unguardFormula } from "../../text/csv-field.js";
import { readCsvRecords } from "../../text/csv-table.js";
import type { GraphImporter, Text } from "./importer.js";
import type { ReadGraphOptions } from "./options.js";
import type { RowSink } from "./table.js";

/** What the row readers need to know of one file. */
export type RowLayout = Pick<ReadGraphOptions, "delimiter" | "skipLines">;

/** Gives `table` every record of a CSV file, from below any title. */
export async function readCsvRows(
  text: Text,
  importer: GraphImporter,
  table: RowSink,
  layout: RowLayout,
): Promise<void> {
  const clean = (cell: string): string => (importer.options.escapeFormulas ? unguardFormula(cell.trim()) : cell.trim());
  const input = { name: importer.file, stream: Readable.from(text, { objectMode: false }) };
  const options = { delimiter: layout.delimiter, skipLines: layout.skipLines };
  const notices: string[] = [];
  for await (const { records, lines, delimiter, names } of readCsvRecords(input, options, (notice) =>
    notices.push(notice),
  )) {
    importer.delimiter = delimiter;
    importer.columnNames ??= names.map(clean);
    records.forEach((record, index) => {
      for (let field = 0; field < record.length; field++) record[field] = clean(record[field]);
      importer.line = lines[index];
      table.add(record);
    });
  }
  // Columns are renamed as if the first row were a header, which it may not be.
  for (const notice of notices) if (table.header || notice.includes("skipped")) console.warn(notice);
}
