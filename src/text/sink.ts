import { fstatSync, writeFileSync } from "node:fs";
import { open, type FileHandle } from "node:fs/promises";
import { claimedStreams } from "../support/claimed-streams.js";
import { systemCode } from "./file-error.js";

/** Identifies the bytes written so far. */
export interface Written {
  readonly length: number;
  readonly crc: number;
}

/** Where an output's bytes go. No method is called while another is pending. */
export interface Sink {
  write(chunks: readonly Uint8Array[]): Promise<void>;
  /** Does all of `commit` that a full disk can make fail. */
  prepare(): Promise<void>;
  commit(): Promise<void>;
  abort(): Promise<void>;
  /** Whether the reader at the other end has gone. */
  readonly closed: boolean;
}

type WriteListener = (bytes: Buffer) => void;

/** Standard output, a pipe or a device: written in place, as there is nothing to rename. */
export class StreamSink implements Sink {
  closed = false;

  private constructor(
    private readonly send: (bytes: Buffer) => Promise<void>,
    private readonly onWrite: WriteListener,
    private readonly handle?: FileHandle,
  ) {}

  static standard(stream: NodeJS.WriteStream & { fd?: number }, onWrite: WriteListener): StreamSink {
    const { fd } = stream;
    if (fd !== undefined) claimedStreams.add(fd);
    // Redirected to a file, the stream ignores a short write, which is how a disk that has just filled up answers.
    if (fd !== undefined && fstatSync(fd).isFile()) {
      return new StreamSink((bytes) => Promise.resolve(writeFileSync(fd, bytes)), onWrite);
    }
    return new StreamSink(
      (bytes) =>
        new Promise((resolve, reject) => {
          stream.write(bytes, (error) => {
            if (!error) return resolve();
            // The same error is about to come as an event, which ends the process if nobody listens.
            if (stream.listenerCount("error") === 0) stream.once("error", () => {});
            reject(error);
          });
        }),
      onWrite,
    );
  }

  static async device(path: string, onWrite: WriteListener): Promise<StreamSink> {
    const handle = await open(path, "a");
    return new StreamSink((bytes) => handle.appendFile(bytes), onWrite, handle);
  }

  async write(chunks: readonly Uint8Array[]): Promise<void> {
    if (this.closed) return;
    const bytes = Buffer.concat(chunks);
    this.onWrite(bytes);
    try {
      await this.send(bytes);
    } catch (error) {
      // Where a parent process reads through a socket pair, leaving with data unread is a reset.
      if (systemCode(error) !== "EPIPE" && systemCode(error) !== "ECONNRESET") throw error;
      this.closed = true;
    }
  }

  async prepare(): Promise<void> {}

  async commit(): Promise<void> {
    await this.handle?.close();
  }

  abort(): Promise<void> {
    return this.commit();
  }
}
