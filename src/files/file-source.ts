import type { StandardSchemaV1 } from "@standard-schema/spec";
import { open, stat } from "node:fs/promises";
import { crypto } from "../support/digest.js";
import type { ByteStream, Input } from "../text/byte-input.js";
import { fileDigest } from "../text/file-digest.js";
import { FileError } from "../text/file-error.js";
import { RowCutter, type Cut, type FileCursor, type RowSyntax, type TextOptions } from "../text/row-cutter.js";
import { Source, type SourceBatch, type SourceContext, type SourceParts, type SourceReader } from "../index.js";
import {
  countItems,
  packPart,
  parsePart,
  unpackPart,
  type FilePart,
  type PartLayout,
  type PackedPart,
  type PartItems,
} from "./file-part.js";
import { manyFiles, type Paths } from "./many-files.js";
import { failedToRead, regularFile } from "./regular-file.js";
import { validateRows } from "./validate.js";

/** What a reader reads: a path, a file URL, `-` for standard input, several paths, a `glob`, or a stream of bytes. */
export type FileInput = Paths | ByteStream;

type Log = SourceContext["log"];

/** What makes a text file a sequence of items. */
interface FileFormat {
  /** The format's name and whichever options decide where its items start and what they are. */
  readonly identity: readonly unknown[];
  /** The same as 0.1.0 had it, if it differs. */
  readonly formerIdentity?: readonly unknown[];
  /** Moves to the first row and says how to read from there, unless the file has no rows. */
  start(cutter: RowCutter, log: Log): Promise<FileRows | undefined> | FileRows;
}

/** How the rows of one file are cut and read. */
interface FileRows {
  readonly syntax: RowSyntax;
  /** May look at what follows the cut, and add that to it. Throws if it shows a bad file. */
  layout(cut: Cut): Promise<PartLayout> | PartLayout;
}

type ReadOptions = TextOptions & { readonly schema?: StandardSchemaV1 };

/** The items of any input in one format. */
export function readFiles<Item>(
  caller: string,
  input: FileInput,
  options: ReadOptions,
  format: FileFormat,
): Source<Item> {
  return eachInput(caller, input, (one) => new FileSource(one, options, format));
}

/** The items of a stream, of a file, or of several files one after another. */
export function eachInput<Item>(caller: string, input: FileInput, one: (input: Input) => Source<Item>): Source<Item> {
  const isStream =
    typeof input === "object" && input !== null && Symbol.asyncIterator in input && !(input instanceof Source);
  return isStream ? one({ name: "stream", stream: input }) : manyFiles(caller, input, one);
}

/** How much of each end of a file 0.1.0 hashed. */
const FORMER_SAMPLE_BYTES = 512 * 1024;

/** Sending a part costs as much as reading a thousand rows, so those for workers are larger than those read here. */
const TRAVELLING = { bytes: 384 * 1024, rows: 6000 };

/** The items of a text file. They are parsed in parts even without workers, so both ways give the same items. */
class FileSource<Item> extends Source<Item, FileCursor> {
  private opened = false;

  constructor(
    private readonly input: Input,
    private readonly options: ReadOptions,
    private readonly format: FileFormat,
  ) {
    super();
  }

  open(cursor?: FileCursor, context?: SourceContext): Promise<SourceReader<Item, FileCursor>> {
    return this.pass(cursor, context, false, async (part, { offset, line, rows: count }) => {
      const { items, rows } = await this.readPart(part);
      // Blank rows at the end count as read, so that a resumed pass cuts where this one does.
      const cursorAfter = (index: number): FileCursor => ({
        offset,
        line,
        rows: index + 1 < items.length ? rows[index] + 1 : count,
      });
      return { items: items as Item[], cursorAfter };
    });
  }

  override parts(): SourceParts<Item, FileCursor, PackedPart> {
    return {
      open: (cursor, context) =>
        this.pass(cursor, context, true, (part, { offset, line, rows, mayHaveBlanks }) => ({
          items: [packPart(part, countItems(part, mayHaveBlanks))],
          cursorAfter: () => ({ offset, line, rows }),
        })),
      size: (part) => part.size,
      read: async (part) => (await this.readPart(unpackPart(part))).items as Item[],
      exported: this.options.schema ? undefined : { module: "millrace/files", name: "readFilePart" },
    };
  }

  fingerprint(): Promise<string | undefined> {
    return this.hash(async (path) => [
      JSON.stringify([this.format.identity, this.options.encoding]),
      await fileDigest(path),
    ]);
  }

  /** 0.1.0 knew a small file by its content, and a large one by its two ends, its size and when it was modified. */
  override async matches(stored: string): Promise<boolean> {
    const former = await this.hash(async (path) => {
      const { size, mtimeMs } = await stat(path);
      const { identity, formerIdentity = identity } = this.format;
      const pieces: (string | Buffer)[] = [
        JSON.stringify([formerIdentity, this.options.encoding, size, size <= 2 * FORMER_SAMPLE_BYTES || mtimeMs]),
      ];
      const length = Math.min(size, FORMER_SAMPLE_BYTES);
      const file = await open(path);
      try {
        for (const position of new Set([0, size - length])) {
          pieces.push((await file.read({ buffer: Buffer.alloc(length), position })).buffer);
        }
      } finally {
        await file.close();
      }
      return pieces;
    });
    return former === stored;
  }

  private async hash(piecesOf: (path: string) => Promise<(string | Buffer)[]>): Promise<string | undefined> {
    const path = await regularFile(this.input);
    if (path === undefined) return undefined;
    const pieces = await piecesOf(path).catch(failedToRead(path));
    return pieces.reduce((hash, piece) => hash.update(piece), crypto().createHash("sha256")).digest("base64url");
  }

  private async readPart(part: FilePart): Promise<PartItems> {
    const parsed = parsePart(part);
    if (this.options.schema) await validateRows(this.options.schema, parsed.items, part.file, parsed.lines);
    return parsed;
  }

  private async pass<Out>(
    cursor: FileCursor | undefined,
    context: SourceContext | undefined,
    travels: boolean,
    toBatch: (part: FilePart, cut: Cut) => Promise<Batch<Out>> | Batch<Out>,
  ): Promise<SourceReader<Out, FileCursor>> {
    if (typeof this.input !== "string" && this.opened) {
      throw new FileError("READ_FAILED", this.input.name, undefined, "cannot read: a stream can be read only once");
    }
    this.opened = true;
    const cutter = await RowCutter.open(this.input, this.options);
    const { input } = cutter;
    if (travels) cutter.cutBytes = TRAVELLING.bytes;
    if (!input.live) context?.reads?.(input.name);
    // The header is read again on resume, rather than kept in the cursor, which a journal stores with every commit.
    const start = async (): Promise<FileRows | undefined> => {
      const rows = await this.format.start(cutter, cursor ? undefined : context?.log?.bind(context));
      if (rows && cursor) await cutter.seek(rows.syntax, cursor);
      return rows;
    };
    let started: Promise<FileRows | undefined> | undefined;
    return {
      async read() {
        // This waits for the first read, so that closing the source can interrupt a silent pipe.
        const rows = await (started ??= start());
        for (let cut; rows && (cut = await cutter.cut(rows.syntax, travels ? TRAVELLING.rows : Infinity));) {
          const layout = await rows.layout(cut);
          const { bytes, line, exceeds, rows: count } = cut;
          const batch = await toBatch({ file: input.name, line, rows: count, bytes, exceeds, layout }, cut);
          if (batch.items.length > 0) return { ...batch, last: input.ended && input.buffer.length === 0 };
        }
        return undefined;
      },
      progress: () => input.progress(),
      close: () => input.close(),
    };
  }
}

type Batch<Item> = SourceBatch<Item, FileCursor>;
