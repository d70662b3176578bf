import { DECLINED } from "./text-bytes.js";

/** A fast way to write the usual values of a format. */
export interface ByteEncoder {
  /** Encodes a value into `bytes` from `at`. Returns where it ends, which may be past their end, or `DECLINED`. */
  encode(value: unknown, bytes: Buffer, at: number): number;
}

/** A job may have thousands of small files open, and a large file is written faster in large pieces. */
const FIRST_SIZE = 16 * 1024;
const LAST_SIZE = 256 * 1024;

/** What is waiting to be written: bytes, and after them text that has yet to be encoded. */
export class OutputBuffer {
  private size = FIRST_SIZE;
  private bytes: Buffer | undefined;
  private length = 0;
  private text = "";

  get full(): boolean {
    return this.length + this.text.length >= this.size;
  }

  append(text: string): void {
    this.text += text;
  }

  /** Adds a value with no string in between. Returns false, having added nothing of it, if the encoder declines. */
  tryEncode(encoder: ByteEncoder, value: unknown): boolean {
    const bytes = (this.bytes ??= Buffer.allocUnsafe(this.size + FIRST_SIZE * 4));
    if (this.text !== "") {
      // UTF-8 takes at most three bytes for a code unit.
      if (this.length + 3 * this.text.length > bytes.length) return false;
      this.length += bytes.write(this.text, this.length);
      this.text = "";
    }
    const end = encoder.encode(value, bytes, this.length);
    if (end === DECLINED || end > bytes.length) return false;
    this.length = end;
    return true;
  }

  /** Empties the buffer. */
  take(): Buffer {
    const text = Buffer.from(this.text);
    const all = this.bytes && this.length > 0 ? Buffer.concat([this.bytes.subarray(0, this.length), text]) : text;
    if (this.full && this.size < LAST_SIZE) {
      this.size *= 2;
      this.bytes = undefined;
    }
    this.length = 0;
    this.text = "";
    return all;
  }
}
