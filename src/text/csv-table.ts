import type { Input } from "./byte-input.js";
import { guessDialect } from "./csv-dialect.js";
import type { Dialect } from "./csv-parser.js";
import { CsvReader, type RecordBatch } from "./csv-reader.js";
import { FileError } from "./file-error.js";
import { indexAfterLines, splitLines } from "./lines.js";
import { TextBuffer } from "./text-buffer.js";
import { TextInput, type TextOptions } from "./text-input.js";

/** How to find the table in a CSV file. */
export interface CsvOptions extends TextOptions {
  /** What separates fields. By default a comma, semicolon, tab or `|`, whichever fits the first rows. */
  readonly delimiter?: string;
  /** How many lines, such as a title, come before the table. */
  readonly skipLines?: number;
  /** Set to false for a file that never quotes fields, so that a quote mark at the start of one is kept as text. */
  readonly quotes?: boolean;
}

/** Guesses are made from these numbers of lines, never from whatever has arrived, so chunking cannot change them. */
const SAMPLE_LINES = [2, 32];
/** The longer sample ends at this many characters, so that large rows are not all held at once. */
const MAX_SAMPLE_LENGTH = 1024 * 1024;
/** Excel's way to declare the delimiter. */
const SEPARATOR_LINE = /^"?sep=([^"\r\n])"?[\r\n]/i;

/** Skips what comes before the table, and works out its dialect. */
export async function findTable(
  input: TextInput,
  options: CsvOptions,
): Promise<{ reader: CsvReader; dialect: Dialect }> {
  const buffer = new TextBuffer(input);
  let line = 1;
  const peek = async (count: number, most = Infinity): Promise<string> => {
    for (;;) {
      const head = buffer.text.slice(0, indexAfterLines(buffer.text, count));
      if (head.length >= most) return head.slice(0, most);
      if (buffer.exhausted || splitLines(head).length === count) return head;
      await buffer.fill(buffer.text.length + 1, line);
    }
  };
  const skip = async (count: number): Promise<void> => {
    for (let head; count > 0 && (head = await peek(1)); count--, line++) buffer.consume(head.length);
  };

  await skip(options.skipLines ?? 0);
  const declared = SEPARATOR_LINE.exec(await peek(1))?.[1];
  if (declared) await skip(1);
  while (/^\s+$/.test(await peek(1))) await skip(1);

  const { delimiter = declared, quotes = true } = options;
  const start = await peek(SAMPLE_LINES[0]);
  let guess = guessDialect(start, delimiter, quotes);
  if (!guess.certain) {
    const longer = await peek(SAMPLE_LINES[1], Math.max(start.length, MAX_SAMPLE_LENGTH));
    if (longer.length > start.length) guess = guessDialect(longer, delimiter, quotes);
  }
  if (guess.titleLines > 0 && options.skipLines === undefined) {
    const above = line - 1 + guess.titleLines;
    const problem = `this looks like a title, as the table starts on line ${above + 1}. Set \`skipLines: ${above}\` to skip it, or \`skipLines: 0\` if this is the header`;
    throw new FileError("BAD_HEADER", input.name, line, problem);
  }
  return { reader: new CsvReader(buffer, guess.dialect, line), dialect: guess.dialect };
}

/** Every record that is not empty, the header too. A broken one throws. */
export async function* readCsvRecords(
  input: Input,
  options: CsvOptions = {},
): AsyncGenerator<RecordBatch & { readonly delimiter: string }> {
  const text = await TextInput.open(input, options);
  try {
    const { reader, dialect } = await findTable(text, options);
    for (let batch; (batch = await reader.read());) {
      if (batch.error) throw batch.error;
      yield { ...batch, delimiter: dialect.delimiter };
    }
  } finally {
    text.close();
  }
}
