import { isUtf8 } from "node:buffer";

const TAIL_BYTES = 8 * 1024;

/** What a stream has given: all of it up to a limit, and past that only its end. */
export class CapturedOutput {
  private chunks: Buffer[] = [];
  private size = 0;

  constructor(private readonly maxBytes: number) {}

  /** Returns whether everything so far is within the limit. */
  add(chunk: Buffer): boolean {
    this.chunks.push(chunk);
    this.size += chunk.length;
    if (this.size > this.maxBytes) this.chunks = [this.tailBytes()];
    return this.size <= this.maxBytes;
  }

  /** Without the last line end, as a shell's `$(...)` gives it. */
  text(encoding?: BufferEncoding): string {
    return withoutLineEnd(this.bytes().toString(encoding));
  }

  get isUtf8(): boolean {
    return isUtf8(this.bytes());
  }

  get tail(): string {
    const text = this.tailBytes().toString();
    // The cut may fall inside a character.
    return withoutLineEnd(text.replace(/^\ufffd+/, ""));
  }

  private tailBytes(): Buffer {
    return this.bytes().subarray(-TAIL_BYTES);
  }

  private bytes(): Buffer {
    if (this.chunks.length !== 1) this.chunks = [Buffer.concat(this.chunks)];
    return this.chunks[0];
  }
}

function withoutLineEnd(text: string): string {
  return text.endsWith("\n") ? text.slice(0, text.endsWith("\r\n") ? -2 : -1) : text;
}
