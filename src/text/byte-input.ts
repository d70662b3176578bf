import { closeSync, createReadStream, fstatSync, open, read } from "node:fs";
import { Readable } from "node:stream";
import { promisify } from "node:util";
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
  /** Lets the memory of the last chunk be used again. */
  recycle?(): void;
  close(): void;
}

/** Each read is a trip to another thread, which costs as much as copying 64 KB. */
const READ_BYTES = 262_144;

/** A bare descriptor costs a small file half as much as a `FileHandle` does. */
const [openFile, readFile] = [promisify(open), promisify(read)];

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

  /**
   * Lets a later read overwrite the last chunk, which the caller has copied. A new buffer for each read would set off a
   * full garbage collection every few megabytes.
   */
  recycle(): void {
    if (!this.compressed) this.stored.recycle?.();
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
  const fd = await openFile(path, "r");
  try {
    // Opening has just cached the file's attributes, so this does not block, even on a network drive.
    const stats = fstatSync(fd);
    return stats.isFile() ? fromFile(fd, start, stats.size) : fromStream(createReadStream("", { fd }));
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** The bytes of a regular file from `start`, read one step ahead. `size` is its size when it was opened. */
function fromFile(fd: number, start: number, size: number): Stored {
  let position = start;
  let closed = false;
  let given: Buffer | undefined;
  let spare: Buffer | undefined;
  let reading: Promise<{ buffer: Buffer; bytesRead: number }> | undefined;
  // Asking for one byte too many shows the end without another read. Files under /proc claim a size of 0.
  const readAhead = (): void => {
    const length = size > position ? Math.min(size - position + 1, READ_BYTES) : READ_BYTES;
    reading = readFile(fd, spare?.length === length ? spare : Buffer.allocUnsafe(length), 0, length, position);
    spare = undefined;
    // It may fail before it is awaited, or never be.
    reading.catch(() => {});
  };
  async function next(): Promise<IteratorResult<Buffer, undefined>> {
    if (!reading || closed) return { done: true, value: undefined };
    const { buffer, bytesRead } = await reading;
    position += bytesRead;
    reading = undefined;
    if (!closed && bytesRead > 0 && (position !== size || bytesRead === buffer.length)) readAhead();
    given = buffer;
    return { value: buffer.subarray(0, bytesRead) };
  }
  function close(): void {
    if (closed) return;
    closed = true;
    // The descriptor's number must not pass to another file while a read may still use it.
    if (reading) reading.finally(() => closeSync(fd)).catch(() => {});
    else closeSync(fd);
  }
  function recycle(): void {
    [spare, given] = [given ?? spare, undefined];
  }
  readAhead();
  return { chunks: { next }, start, size, recycle, close };
}
