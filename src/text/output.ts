import { FileError, ioError } from "./file-error.js";
import { GzipEncoder, isGzip, type GzipState } from "./gzip.js";
import { OutputBuffer } from "./output-buffer.js";
import { PartialFile, statIfExists, type Durability } from "./partial-file.js";
import { StreamSink, type Sink, type Written } from "./sink.js";

/** Plain data from which an {@link Output} can carry on. */
export interface OutputCheckpoint extends Written {
  readonly gzip?: GzipState;
}

/** Ties an output to a journalled run. */
export interface OutputDurability extends Durability {
  readonly written: OutputCheckpoint | undefined;
}

/** These name an open descriptor, even when it leads to a regular file. */
const DESCRIPTOR_PATH = /^\/(?:dev|proc\/self)\/fd\/\d+$/;

/** Text on its way to a file. One buffer is written while the next fills. */
export class Output {
  /** Whoever adds to this directly calls {@link drain} next. */
  readonly buffer = new OutputBuffer();
  /** Ends when every write so far has. It never rejects: the next call reports `failure`. */
  private writing: Promise<void> = Promise.resolve();
  private writesPending = 0;
  private failure: FileError | undefined;
  private idleFlush: NodeJS.Immediate | undefined;

  private constructor(
    readonly name: string,
    private readonly sink: Sink,
    private readonly gzip: GzipEncoder | undefined,
  ) {}

  static async open(path: string, durability?: OutputDurability): Promise<Output> {
    const name = path === "-" ? "stdout" : path;
    try {
      const gzip = isGzip(path) ? new GzipEncoder(durability?.written?.gzip) : undefined;
      return new Output(name, await openSink(path, durability), gzip);
    } catch (error) {
      throw ioError("WRITE_FAILED", name, error);
    }
  }

  /** Whether {@link checkpoint} can be used. What went to a stream cannot be taken back. */
  get resumable(): boolean {
    return this.sink.sync !== undefined;
  }

  /** Whether the reader of a pipe has gone, so that text is discarded. */
  get closed(): boolean {
    return this.sink.closed;
  }

  write(text: string): Promise<void> | undefined {
    this.buffer.append(text);
    return this.drain();
  }

  /** Sends the buffer on if it is time to. Returns a promise, to be awaited, only when the disk has fallen behind. */
  drain(): Promise<void> | undefined {
    if (this.failure) throw this.failure;
    if (this.buffer.full) {
      const earlier = this.writesPending > 0 ? this.writing : undefined;
      this.flush(false);
      return earlier;
    }
    // Someone may be watching a stream, so its rows do not wait for a full buffer.
    if (!this.resumable) this.idleFlush ??= setImmediate(() => this.flush(false));
    return this.writesPending > 2 ? this.writing : undefined;
  }

  async checkpoint(): Promise<OutputCheckpoint> {
    const written = await this.afterFlush(false, () => this.sink.sync!());
    return this.gzip ? { ...written, gzip: this.gzip.state() } : written;
  }

  /** Puts the file in place. If this throws, call {@link abort}. */
  finish(): Promise<void> {
    return this.afterFlush(true, () => this.sink.commit());
  }

  async abort(): Promise<void> {
    if (this.idleFlush) this.flush(false);
    await this.writing;
    await this.sink.abort();
  }

  private async afterFlush<Result>(last: boolean, action: () => Promise<Result>): Promise<Result> {
    this.flush(last);
    await this.writing;
    if (this.failure) throw this.failure;
    try {
      return await action();
    } catch (error) {
      throw (this.failure = ioError("WRITE_FAILED", this.name, error));
    }
  }

  private flush(last: boolean): void {
    clearImmediate(this.idleFlush);
    this.idleFlush = undefined;
    const bytes = this.buffer.take();
    this.writesPending++;
    this.writing = this.writing.then(() => this.send(bytes, last));
  }

  private async send(bytes: Buffer, last: boolean): Promise<void> {
    try {
      if (this.gzip) bytes = await this.gzip.encode(bytes, last);
      if (bytes.length > 0 && !this.failure) await this.sink.write(bytes);
    } catch (error) {
      this.failure ??= ioError("WRITE_FAILED", this.name, error);
    }
    this.writesPending--;
  }
}

async function openSink(path: string, durability: Durability | undefined): Promise<Sink> {
  if (path === "-" || path === "/dev/stdout") return StreamSink.standard(process.stdout);
  if (path === "/dev/stderr") return StreamSink.standard(process.stderr);
  const existing = await statIfExists(path);
  if (existing?.isDirectory() || path.endsWith("/")) {
    throw new FileError("WRITE_FAILED", path, undefined, "cannot write: it is a folder");
  }
  if (existing && (!existing.isFile() || DESCRIPTOR_PATH.test(path))) return StreamSink.device(path);
  return PartialFile.open(path, existing, durability);
}

/** Writes a whole file. If anything fails, the file that was there stays as it was. */
export async function writeText(path: string, pieces: Iterable<string> | AsyncIterable<string>): Promise<void> {
  const output = await Output.open(path);
  try {
    if (Symbol.asyncIterator in pieces) {
      for await (const piece of pieces) await output.write(piece);
    } else {
      for (const piece of pieces) {
        const backlog = output.write(piece);
        if (backlog) await backlog;
      }
    }
    await output.finish();
  } catch (error) {
    await output.abort();
    throw error;
  }
}
