import { open, type FileHandle } from "node:fs/promises";
import { Readable } from "node:stream";
import { ioError } from "./file-error.js";
import { gunzip, isGzip } from "./gzip.js";

/** A Node or web stream, or any other async iterable of bytes. */
export type ByteStream = AsyncIterable<Uint8Array | string>;

/** A path, `-` for standard input, or a stream with a name for messages. */
export type Input = string | { readonly name: string; readonly stream: ByteStream };

/** The bytes of an input as they are stored. */
interface Stored {
  readonly chunks: AsyncIterator<Uint8Array | string, undefined>;
  /** The offset of the first chunk. */
  readonly start: number;
  /** Known for a regular file only. */
  readonly size: number | undefined;
  close(): void;
}

/** Each read is a trip to another thread, which costs as much as copying 64 KB. */
const READ_BYTES = 262_144;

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
    readonly compressed = false,
  ) {
    this.unwanted = offset - stored.start;
    const nextStored = async (): Promise<Buffer | undefined> => {
      const { done, value } = await stored.chunks.next();
      if (done) return undefined;
      const chunk = Buffer.isBuffer(value) ? value : Buffer.from(value);
      this.received += chunk.length;
      return chunk;
    };
    const inflated = compressed ? gunzip(nextStored) : undefined;
    this.next = inflated ? async () => (await inflated.next()).value : nextStored;
  }

  /** Opens `input` at an offset into its decompressed bytes. */
  static async open(input: Input, offset: number): Promise<ByteInput> {
    if (input === "-") return new ByteInput("stdin", fromStream(process.stdin), offset);
    const name = typeof input === "string" ? input : input.name;
    try {
      if (typeof input !== "string") return new ByteInput(name, fromStream(input.stream), offset);
      return new ByteInput(name, await fromPath(name, isGzip(name) ? 0 : offset), offset, isGzip(name));
    } catch (error) {
      throw ioError("READ_FAILED", name, error);
    }
  }

  /** Whether a read may wait for another program, as with a pipe. */
  get live(): boolean {
    return this.stored.size === undefined;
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

  /** How many bytes of the input, as stored, have been read. */
  progress(): { done: number; total: number | undefined } {
    return { done: this.stored.start + this.received, total: this.stored.size };
  }

  close(): void {
    this.stored.close();
  }
}

function fromStream(given: ByteStream): Stored {
  // Unlike its iterator, a Readable cancels a web stream while a read is pending.
  const stream =
    given instanceof ReadableStream
      ? Readable.fromWeb(given, { objectMode: true, highWaterMark: 1 })
      : given instanceof Readable
        ? given
        : Readable.from(given);
  // `read` reports a failure; without a listener, one that comes before the first read would end the process.
  stream.on("error", () => {});
  const chunks = stream[Symbol.asyncIterator]() as Stored["chunks"];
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

/** The bytes of a regular file from `position`, read one step ahead. `size` is its size when it was opened. */
async function* fileChunks(file: FileHandle, position: number, size: number): AsyncGenerator<Buffer, undefined> {
  // One byte more than there should be shows the end without another read. Files under /proc claim a size of 0.
  const readNext = (): Promise<{ buffer: Buffer; bytesRead: number }> => {
    const length = size > position ? Math.min(size - position + 1, READ_BYTES) : READ_BYTES;
    const reading = file.read(Buffer.allocUnsafe(length), 0, length, position);
    // It may fail before it is awaited, or never be.
    reading.catch(() => {});
    return reading;
  };
  for (let reading = readNext(), ended = false; !ended;) {
    const { buffer, bytesRead } = await reading;
    position += bytesRead;
    ended = bytesRead === 0 || (position === size && bytesRead < buffer.length);
    if (!ended) reading = readNext();
    yield buffer.subarray(0, bytesRead);
  }
}
