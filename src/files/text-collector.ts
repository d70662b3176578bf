import { createReadStream } from "node:fs";
import { pipeline, type Readable } from "node:stream";
import { isDeepStrictEqual } from "node:util";
import { createGunzip } from "node:zlib";
import { bytesOf, viewOf } from "../codec/binary.js";
import type { Collector, CollectorContext, CollectorParts } from "../index.js";
import { FileError } from "../text/file-error.js";
import { isGzip } from "../text/gzip.js";
import { Unwritable } from "../text/json-text.js";
import { Output, TEXT_CHARACTERS, type OutputCheckpoint } from "../text/output.js";
import { FileCollection, type WrittenFile } from "./file-collection.js";

/** `null` until the first row has decided them, and in a format that has none. */
export type Columns = readonly string[] | null;

/** A writer's options, as plain data. */
interface AnyStyle {
  readonly format: string;
}

/** All that decides how a row is written. */
export interface Layout<Style = AnyStyle> {
  readonly columns: Columns;
  readonly style: Style;
}

/** Turns the rows of one file into text. */
export interface RowEncoder {
  readonly layout: Layout;
  /** What the file starts with, even if it has no rows. */
  opening(): string;
  /** Throws {@link Unwritable}, and stays as it was, for a row that would lose something. */
  encode(row: unknown, rowsBefore: number): string;
}

/** A text format, with the options of one writer. */
interface TextFormat<Style> {
  readonly style: Style;
  /** `columns` are those of the rows that an earlier process wrote. */
  encoder(columns: Columns): RowEncoder;
  /** Reads back what an encoder wrote. A format with only one layout has no need to. */
  decode?(text: Text, layout: Layout<Style>, hasOpening: boolean): AsyncIterable<unknown>;
  readonly parts: CollectorParts<unknown>;
}

type Text = AsyncIterable<string> | Iterable<string>;

/** Rows that were encoded elsewhere. A journal may keep them until after the writer's options have changed. */
export interface TextPart {
  readonly bytes: DataView;
  readonly rows: number;
  /** As JSON, which is cheaper to send and to compare. Older journals hold the object. */
  readonly layout: string | Layout;
}

/** Journals of 0.1.0 have neither `style` nor `rewrites`. */
interface TextCheckpoint {
  readonly output: OutputCheckpoint;
  readonly rows: number;
  readonly state: Columns;
  readonly style?: AnyStyle;
  /** How often the rows have been converted to another layout. Each time they move to a new partial file. */
  readonly rewrites?: number;
}

/** Encodes neighbouring rows, unless one of them is refused. */
export function encodePart(rows: readonly unknown[], encoder: RowEncoder): TextPart | undefined {
  const pieces = [];
  let text = "";
  try {
    for (let index = 0; index < rows.length; index++) {
      if ((text += encoder.encode(rows[index], index)).length < TEXT_CHARACTERS) continue;
      pieces.push(Buffer.from(text));
      text = "";
    }
  } catch {
    return undefined;
  }
  return {
    bytes: viewOf(Buffer.concat([...pieces, Buffer.from(text)])),
    rows: rows.length,
    layout: JSON.stringify(encoder.layout),
  };
}

/** Collects rows into a text file. If a run resumes with other options, the rows so far are converted to them. */
export function textCollector<Style extends AnyStyle>(
  path: string,
  format: TextFormat<Style>,
): Collector<unknown, WrittenFile, TextCheckpoint> {
  async function open(context: CollectorContext<TextCheckpoint>): Promise<TextCollection<Style>> {
    const openOutput = (rewrites: number, checkpoint?: OutputCheckpoint): Promise<Output> => {
      if (!context.durable) return Output.open(path);
      return Output.open(path, { ...context, id: rewrites > 0 ? `${context.id}/${rewrites}` : context.id, checkpoint });
    };
    const {
      output: saved,
      rows = 0,
      state: columns = null,
      style = format.style,
      rewrites = 0,
    } = context.checkpoint ?? {};
    const encoder = format.encoder(columns);
    const opening = saved ? "" : encoder.opening();
    const output = await openOutput(rewrites, saved);
    // 0.1.0 stored no style. Converting its rows checks them against the present one.
    const isKnown = context.checkpoint?.style !== undefined || columns === null;
    if (!saved || (isKnown && isDeepStrictEqual(encoder.layout, { columns, style }))) {
      await output.write(opening);
      return new TextCollection(path, output, format, encoder, rewrites, rows);
    }
    // The earlier file stays, since the journal refers to it until the next checkpoint.
    const earlier = await output.setAside();
    const collection = new TextCollection(path, await openOutput(rewrites + 1), format, encoder, rewrites + 1, 0);
    try {
      await collection.convert(textOf(earlier, isGzip(path)), { columns, style }, true);
      return collection;
    } catch (error) {
      await collection.abort();
      throw error;
    }
  }
  return { open, parts: format.parts, reopenable: true };
}

async function* textOf(path: string, compressed: boolean): AsyncGenerator<string> {
  const file = createReadStream(path);
  const bytes: Readable = compressed ? pipeline(file, createGunzip(), () => {}) : file;
  yield* bytes.setEncoding("utf8") as AsyncIterable<string>;
}

class TextCollection<Style extends AnyStyle> extends FileCollection {
  /** A stream has none. The journal then keeps its rows, and a resumed run writes them all again. */
  readonly checkpoint?: () => Promise<TextCheckpoint>;

  constructor(
    path: string,
    output: Output,
    private readonly format: TextFormat<Style>,
    private readonly encoder: RowEncoder,
    rewrites: number,
    rows: number,
  ) {
    super(path, output);
    this.rows = rows;
    if (!output.resumable) return;
    this.checkpoint = async () => {
      const { columns, style } = encoder.layout;
      return { rows: this.rows, state: columns, style, rewrites, output: await output.checkpoint() };
    };
  }

  protected write(row: unknown): Promise<void> | undefined {
    return this.output.write(this.encoder.encode(row, this.rows));
  }

  layout(): string {
    return JSON.stringify(this.encoder.layout);
  }

  merge(part: unknown): Promise<void> | undefined {
    const { rows, layout: stored, bytes: view } = part as TextPart;
    const bytes = bytesOf(view);
    const layout = typeof stored === "string" ? stored : JSON.stringify(stored);
    if (layout !== this.layout())
      return this.convert([Buffer.from(bytes).toString()], JSON.parse(layout) as Layout, false);
    this.rows += rows;
    return this.output.write(bytes);
  }

  /** Adds rows that were written in another layout. */
  async convert(text: Text, layout: Layout, isWholeFile: boolean): Promise<void> {
    const { format, output } = this;
    try {
      if (layout.style.format !== format.style.format || !format.decode)
        throw new Unwritable("they have another format");
      if (isWholeFile) await output.write(this.encoder.opening());
      for await (const row of format.decode(text, layout as Layout<Style>, isWholeFile)) {
        await this.write(row);
        this.rows++;
      }
    } catch (error) {
      if (!(error instanceof Unwritable)) throw error;
      const problem = `cannot resume: the rows written so far do not fit the writer as it is now: ${error.message}`;
      const advice = "Change the writer back, or start the run afresh";
      throw new FileError("WRITER_CHANGED", output.name, undefined, `${problem}. ${advice}`);
    }
  }
}
