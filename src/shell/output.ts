const TAIL_BYTES = 8 * 1024;

/** What a stream has given: all of it up to a limit, and past that only its end. */
export class Output {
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
  get text(): string {
    return withoutLineEnd(Buffer.concat(this.chunks).toString());
  }

  get tail(): string {
    // The cut may fall inside a character.
    return withoutLineEnd(
      this.tailBytes()
        .toString()
        .replace(/^\ufffd+/, ""),
    );
  }

  private tailBytes(): Buffer {
    return Buffer.concat(this.chunks).subarray(-TAIL_BYTES);
  }
}

function withoutLineEnd(text: string): string {
  return text.endsWith("\n") ? text.slice(0, text.endsWith("\r\n") ? -2 : -1) : text;
}
