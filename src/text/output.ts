import { resolve } from "node:path";
import { schemeOf } from "../errors/option-rules.js";
import { FileError, ioError } from "./file-error.js";
import { extendCrc, GzipEncoder, isGzip, type GzipState } from "./gzip.js";
import { PartialFile, statIfExists, type Durability } from "./partial-file.js";
import { StreamSink, type Sink, type Written } from "./sink.js";

/** Plain data from which an {@link Output} can carry on. */
export interface OutputCheckpoint extends Written {
  readonly gzip?: GzipState;
  /** Bytes that follow those in the file, in base64. They were too few to be worth a write and a sync. */
  readonly buffered?: string;
}

/** Ties an output to a journalled run. The members mean what they do in a collector's context. */
interface OutputContext extends Pick<Durability, "id" | "finishing" | "reopened" | "registerWorkingFile"> {
  readonly checkpoint: OutputCheckpoint | undefined;
  readonly writes?: (path: string) => void;
  readonly streamed?: (path: string, bytes: Uint8Array) => void;
}

/** These name an open descriptor, even when it leads to a regular file. */
const DESCRIPTOR_PATH = /^\/(?:dev|proc\/self)\/fd\/\d+$/;

/** Text is encoded once it is this long. A longer joined string takes much memory, and falls out of the CPU's cache. */
export const TEXT_CHARACTERS = 8 * 1024;
/** Large writes are faster, but a job may have thousands of outputs open. They share one allowance. */
const BUFFER_BYTES = { least: 16 * 1024, most: 256 * 1024, shared: 16 * 1024 * 1024 };
const openOutputs = new Set<Output>();

/** Text and bytes on their way to a file. One buffer is written while the next fills. */
export class Output {
  /** The buffer is `chunks`, followed by `text`. */
  private chunks: Uint8Array[] = [];
  private chunkBytes = 0;
  private text = "";
  /** Ends when every write so far has. It never rejects: the next call reports `failure`. */
  private writing: Promise<void> = Promise.resolve();
  private writesPending = 0;
  private failure: FileError | undefined;
  private idleFlush: NodeJS.Immediate | undefined;
  private prepared: Promise<void> | undefined;
  /** Whether {@link checkpoint} can be used. What went to a stream cannot be taken back. */
  readonly resumable: boolean;

  private constructor(
    readonly name: string,
    private readonly sink: Sink,
    private readonly gzip: GzipEncoder | undefined,
  ) {
    this.resumable = sink instanceof PartialFile;
    openOutputs.add(this);
  }

  static async open(path: string, context?: OutputContext): Promise<Output> {
    const name = path === "-" ? "stdout" : path;
    try {
      const gzip = isGzip(path) ? new GzipEncoder(context?.checkpoint?.gzip) : undefined;
      const output = new Output(name, await openSink(path, context), gzip);
      output.append(bufferedAt(context?.checkpoint));
      return output;
    } catch (error) {
      throw ioError("WRITE_FAILED", name, error);
    }
  }

  /** Whether the reader of a pipe has gone, so that what is written is discarded. */
  get closed(): boolean {
    return this.sink.closed;
  }

  /** Returns a promise, to be awaited, only when the disk has fallen behind. Bytes must not be changed afterwards. */
  write(content: string | Uint8Array): Promise<void> | undefined {
    if (this.failure) throw this.failure;
    if (typeof content !== "string") this.append(content);
    else if ((this.text += content).length >= TEXT_CHARACTERS) this.encodeText();
    if (this.isFull()) {
      const earlier = this.writesPending > 0 ? this.writing : undefined;
      this.flush(false);
      return earlier;
    }
    // Someone may be watching a stream, so its rows do not wait for a full buffer.
    if (!this.resumable) this.idleFlush ??= setImmediate(() => this.flush(false));
    return undefined;
  }

  /** A small buffer is kept in the checkpoint, or a job with thousands of files would sync each one every time. */
  async checkpoint(): Promise<OutputCheckpoint> {
    this.encodeText();
    if (this.chunkBytes >= BUFFER_BYTES.least) this.flush(false);
    const written = await this.afterWrites(() => (this.sink as PartialFile).checkpoint());
    const buffered = Buffer.concat(this.chunks).toString("base64");
    return { ...written, buffered, ...(this.gzip && { gzip: this.gzip.state() }) };
  }

  /** Completes the file on disk, and leaves only the rename to {@link finish}. Nothing can be written after this. */
  prepare(): Promise<void> {
    if (!this.prepared) this.flush(true);
    return (this.prepared ??= this.afterWrites(() => this.sink.prepare()));
  }

  /** Puts the file in place. If this throws, call {@link abort}. */
  async finish(): Promise<void> {
    await this.prepare();
    await this.afterWrites(() => this.sink.commit());
    openOutputs.delete(this);
  }

  async abort(): Promise<void> {
    openOutputs.delete(this);
    if (this.idleFlush) this.flush(false);
    await this.writing;
    await this.sink.abort();
  }

  /** Ends a resumed output without putting it in place. Gives the path of a file with all that its checkpoint covers. */
  async setAside(): Promise<string> {
    await this.prepare().finally(() => this.abort());
    return (this.sink as PartialFile).path;
  }

  private isFull(): boolean {
    const { least, most, shared } = BUFFER_BYTES;
    return this.chunkBytes >= least && (this.chunkBytes >= most || this.chunkBytes * openOutputs.size >= shared);
  }

  private encodeText(): void {
    const { text } = this;
    this.text = "";
    if (text !== "") this.append(Buffer.from(text));
  }

  private append(bytes: Uint8Array): void {
    this.encodeText();
    this.chunks.push(bytes);
    this.chunkBytes += bytes.length;
  }

  private async afterWrites<Result>(action: () => Promise<Result>): Promise<Result> {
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
    this.encodeText();
    const { chunks } = this;
    this.chunks = [];
    this.chunkBytes = 0;
    this.writesPending++;
    this.writing = this.writing.then(() => this.send(chunks, last));
  }

  private async send(chunks: Uint8Array[], last: boolean): Promise<void> {
    try {
      if (this.gzip) chunks = [await this.gzip.encode(Buffer.concat(chunks), last)];
      if (chunks.some(({ length }) => length > 0) && !this.failure) await this.sink.write(chunks);
    } catch (error) {
      this.failure ??= ioError("WRITE_FAILED", this.name, error);
    }
    this.writesPending--;
  }
}

function bufferedAt(checkpoint: OutputCheckpoint | undefined): Buffer {
  return Buffer.from(checkpoint?.buffered ?? "", "base64");
}

/** What the file holds if it was finished straight after this checkpoint. */
async function finishedAt(checkpoint: OutputCheckpoint): Promise<Written> {
  const buffered = bufferedAt(checkpoint);
  const ending = checkpoint.gzip ? await new GzipEncoder(checkpoint.gzip).encode(buffered, true) : buffered;
  return { length: checkpoint.length + ending.length, crc: extendCrc(checkpoint.crc, ending) };
}

async function openSink(path: string, context: OutputContext | undefined): Promise<Sink> {
  const onWrite = (bytes: Buffer): void => context?.streamed?.(path, bytes);
  const checkpoint = context?.checkpoint;
  if (schemeOf(path))
    throw new FileError(
      "WRITE_FAILED",
      path,
      undefined,
      "cannot write: it is not a local path. Use one, and copy the file",
    );
  const standard = path === "-" || path === "/dev/stdout" ? "stdout" : path === "/dev/stderr" && "stderr";
  const existing = standard ? undefined : await statIfExists(path);
  if (existing?.isDirectory() || path.endsWith("/")) {
    throw new FileError("WRITE_FAILED", path, undefined, "cannot write: it is a folder");
  }
  const isStream = standard || (existing && (!existing.isFile() || DESCRIPTOR_PATH.test(path)));
  if (checkpoint && (isStream || isGzip(path) !== (checkpoint.gzip !== undefined))) {
    const problem =
      "cannot resume: the rows so far went to another file. Change the path back, or start the run afresh";
    throw new FileError("PARTIAL_LOST", path, undefined, problem);
  }
  if (isStream) return standard ? StreamSink.standard(process[standard], onWrite) : StreamSink.device(path, onWrite);
  context?.writes?.(resolve(path));
  const earlier = checkpoint && { written: checkpoint, finished: () => finishedAt(checkpoint) };
  return PartialFile.open(path, existing, context && { ...context, earlier });
}

export type FileContent = [path: string, pieces: Iterable<string>];

/** Writes whole files, and puts none in place until all are on disk. */
export async function writeFiles(files: FileContent[], signal?: AbortSignal): Promise<void> {
  const unfinished: Output[] = [];
  try {
    for (const [path, pieces] of files) {
      signal?.throwIfAborted();
      const output = await Output.open(path);
      unfinished.push(output);
      for (const piece of pieces) {
        const backlog = output.write(piece);
        if (backlog) await backlog.then(() => signal?.throwIfAborted());
      }
      await output.prepare();
    }
    signal?.throwIfAborted();
    for (; unfinished.length > 0; unfinished.shift()) await unfinished[0].finish();
  } finally {
    for (const output of unfinished) await output.abort();
  }
}
