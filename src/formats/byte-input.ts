import { open } from "node:fs/promises";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { ioError } from "./file-error.js";
import { isGzip } from "./gzip.js";

/** A path, `-` for standard input, or a stream of bytes with a name for messages. */
export type Input = string | { readonly name: string; readonly stream: Readable };

/** How many bytes of the file, as stored, have been read. */
export interface ByteProgress {
  readonly done: number;
  readonly total: number | undefined;
}

/** The bytes of an input, decompressed. */
export class ByteInput {
  private readonly chunks: AsyncIterator<Buffer, undefined>;
  private received = 0;

  private constructor(
    readonly name: string,
    private readonly stream: Readable,
    /** Bytes to drop, where the input cannot seek. */
    private unwanted: number,
    private readonly stored?: () => ByteProgress,
  ) {
    this.chunks = stream[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
    // `read` reports a failure; without a listener, one that comes before the first read would end the process.
    stream.on("error", () => {});
  }

  /** Opens `input` at an offset into its decompressed bytes. */
  static async open(input: Input, offset: number): Promise<ByteInput> {
    if (input === "-") return new ByteInput("stdin", process.stdin, offset);
    if (typeof input !== "string") return new ByteInput(input.name, input.stream, offset);
    let handle;
    try {
      handle = await open(input);
      const stats = await handle.stat();
      const start = stats.isFile() && !isGzip(input) ? offset : 0;
      const file = handle.createReadStream(start > 0 ? { start } : {});
      const stream = isGzip(input) ? pipeline(file, createGunzip({ chunkSize: 65_536 }), () => {}) : file;
      const total = stats.isFile() ? stats.size : undefined;
      return new ByteInput(input, stream, offset - start, () => ({ done: start + file.bytesRead, total }));
    } catch (error) {
      await handle?.close();
      throw ioError("READ_FAILED", input, error);
    }
  }

  /** The next bytes, never none, or `undefined` at the end. */
  async read(): Promise<Buffer | undefined> {
    try {
      for (;;) {
        const { value: chunk } = await this.chunks.next();
        if (!chunk) return undefined;
        this.received += chunk.length;
        const dropped = Math.min(this.unwanted, chunk.length);
        this.unwanted -= dropped;
        if (dropped < chunk.length) return chunk.subarray(dropped);
      }
    } catch (error) {
      throw ioError("READ_FAILED", this.name, error);
    }
  }

  progress(): ByteProgress {
    return this.stored?.() ?? { done: this.received, total: undefined };
  }

  close(): void {
    this.stream.destroy();
  }
}
