/** Encodes a value into `bytes` from `at`. Returns where it ends, or -1 if the value does not suit it or fit. */
export type ByteEncoder = (value: unknown, bytes: Buffer, at: number) => number;

const FULL_AT = 65_536;

/** What is waiting to be written: bytes, and after them text that has yet to be encoded. */
export class OutputBuffer {
  private bytes: Buffer | undefined;
  private length = 0;
  private text = "";

  get full(): boolean {
    return this.length + this.text.length >= FULL_AT;
  }

  append(text: string): void {
    this.text += text;
  }

  /** Adds a value with no string in between. Returns false, having added nothing of it, if the encoder declines. */
  tryEncode(encode: ByteEncoder, value: unknown): boolean {
    const bytes = (this.bytes ??= Buffer.allocUnsafe(2 * FULL_AT));
    if (this.text !== "") {
      // UTF-8 takes at most three bytes for a code unit.
      if (this.length + 3 * this.text.length > bytes.length) return false;
      this.length += bytes.write(this.text, this.length);
      this.text = "";
    }
    const end = encode(value, bytes, this.length);
    if (end >= 0) this.length = end;
    return end >= 0;
  }

  /** Empties the buffer. */
  take(): Buffer {
    const text = Buffer.from(this.text);
    const all = this.bytes ? Buffer.concat([this.bytes.subarray(0, this.length), text]) : text;
    this.length = 0;
    this.text = "";
    return all;
  }
}
