import type { StandardSchemaV1 } from "@standard-schema/spec";
import { BOOLEAN, DELIMITER, type Rule, SCHEMA, wholeNumber } from "../errors/option-rules.js";
import { csvSyntax, findTable, takeFooter, type CsvOptions } from "../text/csv-table.js";
import { FileError } from "../text/file-error.js";
import { FOOTER_SKIPPED } from "../text/table-footer.js";
import type { Source } from "../index.js";
import { readFiles, type FileInput } from "./file-source.js";
import { checkOptions, COLUMNS, TEXT_RULES, TOTALS } from "./options.js";

/** Options of {@link readCsv}. */
export interface ReadCsvOptions<Row = Record<string, string>> extends CsvOptions {
  /** Any Standard Schema, such as one from Zod or Valibot. It checks, converts and types each row. */
  readonly schema?: StandardSchemaV1<unknown, Row>;
  /** Takes off the `'` that `writeCsv` puts before a formula. */
  readonly escapeFormulas?: boolean;
}

const RULES = {
  delimiter: DELIMITER,
  columns: COLUMNS,
  header: BOOLEAN,
  skipLines: wholeNumber(0),
  trim: BOOLEAN,
  quotes: ["true, false or a quote mark", (value) => [true, false, '"', "'"].includes(value as string)],
  backslashEscapes: BOOLEAN,
  totals: TOTALS,
  escapeFormulas: BOOLEAN,
  schema: SCHEMA,
  ...TEXT_RULES,
} satisfies Record<string, Rule>;

const DOUBTFUL_QUOTES = `the values are in single quotes. Set \`quotes: "'"\` to take those off, or \`quotes: true\` if they are text`;

/**
 * The rows of a CSV file as objects keyed by its header. Values are strings unless a `schema` converts them. A row
 * that is malformed goes to the join's `onError`, or else fails the join. A path that ends in `.gz` is decompressed.
 */
export function readCsv<Row = Record<string, string>>(
  input: FileInput,
  options: ReadCsvOptions<Row> = {},
): Source<Row> {
  checkOptions("readCsv", options, RULES);
  const { delimiter, skipLines, quotes, columns, header, trim, escapeFormulas } = options;
  // `totals` and `backslashEscapes` are left out: an error advises setting them, and the run must then resume.
  const formerIdentity = ["csv", delimiter, skipLines, quotes, columns];
  return readFiles("readCsv", input, options, {
    identity: [...formerIdentity, header],
    formerIdentity,
    async start(cutter, log) {
      const found = await findTable(cutter, options, log);
      if (!found) return undefined;
      if (found.hasDoubtfulQuotes) throw new FileError("BAD_FORMAT", cutter.input.name, cutter.line, DOUBTFUL_QUOTES);
      const { table } = found;
      return {
        syntax: csvSyntax(table.dialect),
        async layout(cut) {
          const footerRow = await takeFooter(cutter, cut, found);
          if (footerRow !== undefined && table.totals === "skip") log?.(`${cutter.input.name}: ${FOOTER_SKIPPED}`);
          return { format: "csv", table, trim, escapeFormulas, footerRow };
        },
      };
    },
  });
}
