import { createHash } from "node:crypto";
import { open, stat } from "node:fs/promises";
import { ioError } from "../text/file-error.js";
import type { FileCursor } from "../text/lines.js";
import { TextInput, type TextOptions } from "../text/text-input.js";
import { Source, type SourceBatch, type SourceReader } from "../index.js";

/** Gives the next items of one pass over a file. */
export type ReadBatch<Item> = () => Promise<SourceBatch<Item, FileCursor> | undefined>;

/** What makes a text file a sequence of items. */
export interface FileFormat<Item> {
  /** The format's name and whichever options decide where its items start and what they are. */
  readonly identity: readonly unknown[];
  start(input: TextInput, cursor: FileCursor | undefined): ReadBatch<Item>;
}

/** How much of each end of a file its fingerprint reads. */
const SAMPLE_BYTES = 512 * 1024;

/** The items of a text file. Nothing is opened until a pass starts. */
export class FileSource<Item> extends Source<Item, FileCursor> {
  constructor(
    private readonly path: string,
    private readonly options: TextOptions,
    private readonly format: FileFormat<Item>,
  ) {
    super();
  }

  async open(cursor?: FileCursor): Promise<SourceReader<Item, FileCursor>> {
    const input = await TextInput.open(this.path, this.options, cursor);
    return { read: this.format.start(input, cursor), progress: () => input.progress(), close: () => input.close() };
  }

  /** A small file is known by its content. A large one by its two ends, its size and when it was modified. */
  async fingerprint(): Promise<string | undefined> {
    if (this.path === "-") return undefined;
    try {
      const stats = await stat(this.path);
      if (!stats.isFile()) return undefined;
      const { size, mtimeMs } = stats;
      const small = size <= 2 * SAMPLE_BYTES;
      const hash = createHash("sha256");
      hash.update(JSON.stringify([this.format.identity, this.options.encoding, size, small || mtimeMs]));
      const file = await open(this.path);
      try {
        const buffer = Buffer.allocUnsafe(Math.min(size, SAMPLE_BYTES));
        for (const position of new Set([0, size - buffer.length])) {
          const { bytesRead } = await file.read({ buffer, position });
          hash.update(buffer.subarray(0, bytesRead));
        }
      } finally {
        await file.close();
      }
      return hash.digest("base64url");
    } catch (error) {
      throw ioError("READ_FAILED", this.path, error);
    }
  }
}
