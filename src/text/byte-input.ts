import { open } from "node:fs/promises";
import type { Readable } from "node:stream";
import { fileChunks } from "./file-chunks.js";
import { ioError } from "./file-error.js";
import { gunzip, isGzip } from "./gzip.js";

/** A path, `-` for standard input, or a stream of bytes with a name for messages. */
export type Input = string | { readonly name: string; readonly stream: Readable };

/** How many bytes of the file, as stored, have been read. */
export interface ByteProgress {
  readonly done: number;
  readonly total: number | undefined;
}

/** The bytes of an input as they are stored. */
interface Stored {
  readonly chunks: AsyncIterator<Buffer, undefined>;
  /** The offset of the first chunk. */
  readonly start: number;
  readonly size: number | undefined;
  close(): void;
}

/** The bytes of an input, decompressed. */
export class ByteInput {
  private readonly next: () => Promise<Buffer | undefined>;
  private received = 0;
  /** Bytes to drop, where the input cannot seek. */
  private unwanted: number;

  private constructor(
    readonly name: string,
    private readonly stored: Stored,
    offset: number,
    compressed = false,
  ) {
    this.unwanted = offset - stored.start;
    const nextStored = async (): Promise<Buffer | undefined> => {
      const { value: chunk } = await stored.chunks.next();
      this.received += chunk?.length ?? 0;
      return chunk;
    };
    const inflated = compressed ? gunzip(nextStored) : undefined;
    this.next = inflated ? async () => (await inflated.next()).value : nextStored;
  }

  /** Opens `input` at an offset into its decompressed bytes. */
  static async open(input: Input, offset: number): Promise<ByteInput> {
    if (input === "-") return new ByteInput("stdin", fromStream(process.stdin), offset);
    if (typeof input !== "string") return new ByteInput(input.name, fromStream(input.stream), offset);
    try {
      return new ByteInput(input, await fromPath(input, isGzip(input) ? 0 : offset), offset, isGzip(input));
    } catch (error) {
      throw ioError("READ_FAILED", input, error);
    }
  }

  /** The next bytes, never none, or `undefined` at the end. */
  async read(): Promise<Buffer | undefined> {
    try {
      for (let chunk; (chunk = await this.next());) {
        const dropped = Math.min(this.unwanted, chunk.length);
        this.unwanted -= dropped;
        if (dropped < chunk.length) return chunk.subarray(dropped);
      }
      return undefined;
    } catch (error) {
      throw ioError("READ_FAILED", this.name, error);
    }
  }

  progress(): ByteProgress {
    return { done: this.stored.start + this.received, total: this.stored.size };
  }

  close(): void {
    this.stored.close();
  }
}

function fromStream(stream: Readable): Stored {
  // `read` reports a failure; without a listener, one that comes before the first read would end the process.
  stream.on("error", () => {});
  const chunks = stream[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
  return { chunks, start: 0, size: undefined, close: () => stream.destroy() };
}

/** Only a regular file can start at `start`. */
async function fromPath(path: string, start: number): Promise<Stored> {
  const file = await open(path);
  const close = (): void => void file.close().catch(() => {});
  try {
    const stats = await file.stat();
    if (!stats.isFile()) return fromStream(file.createReadStream());
    return { chunks: fileChunks(file, start, stats.size), start, size: stats.size, close };
  } catch (error) {
    close();
    throw error;
  }
}
