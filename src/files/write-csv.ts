import { BOOLEAN, DELIMITER, type Rule } from "../errors/option-rules.js";
import type { Collector } from "../index.js";
import { CsvEncoder, decodeCsv, type CsvStyle } from "./csv-encoder.js";
import type { WrittenFile } from "./file-collection.js";
import { checkOptions, COLUMNS, toPath } from "./options.js";
import { encodePart, textCollector, type Layout, type TextPart } from "./text-collector.js";

/** Options of {@link writeCsv}. */
export interface WriteCsvOptions {
  /** The header, in order. By default the keys of the first row. A row with any other key is refused. */
  readonly columns?: readonly string[];
  /** Set to false to leave the header out. */
  readonly header?: boolean;
  /** By default a comma, or a tab if the file's extension is `.tsv`. */
  readonly delimiter?: string;
  /** `"\n"` by default. */
  readonly newline?: "\n" | "\r\n";
  /** Starts the file with a byte order mark, without which Excel does not take it for UTF-8. */
  readonly bom?: boolean;
  /** By default, text that a spreadsheet would run as a formula gets a leading `'`, which `readCsv` can take off. */
  readonly escapeFormulas?: boolean;
}

const NEWLINE: Rule = ['"\\n" or "\\r\\n"', (value) => value === "\n" || value === "\r\n"];
const RULES = {
  columns: COLUMNS,
  header: BOOLEAN,
  delimiter: DELIMITER,
  newline: NEWLINE,
  bom: BOOLEAN,
  escapeFormulas: BOOLEAN,
};

/**
 * Writes each result, an object or an array, as a row of CSV. The file appears, or replaces the old one, only if the
 * join succeeds. As `onError` it writes the columns `input` and `error`. A path that ends in `.gz` is compressed, and
 * `-` is standard output.
 */
export function writeCsv(path: string | URL, options: WriteCsvOptions = {}): Collector<object, WrittenFile> {
  const file = toPath("writeCsv", path);
  checkOptions("writeCsv", options, RULES);
  const { delimiter = /\.tsv(?:\.gz)?$/i.test(file) ? "\t" : ",", newline = "\n", escapeFormulas = true } = options;
  const { header = true, bom = false } = options;
  const style: CsvStyle = { format: "csv", delimiter, newline, escapeFormulas, header, bom };
  return textCollector(file, {
    style,
    encoder: (columns) => new CsvEncoder(options.columns ?? columns, style),
    decode: decodeCsv,
    parts: { collect: csvPart, exported: { module: "millrace/files", name: "csvPart" } },
  });
}

/** @internal */
export function csvPart(rows: readonly unknown[], layout: unknown): TextPart | undefined {
  const { columns, style } = JSON.parse((layout as string | undefined) ?? "{}") as Partial<Layout<CsvStyle>>;
  return columns ? encodePart(rows, new CsvEncoder(columns, style!)) : undefined;
}
