import type { ByteInput } from "./byte-input.js";

/** Whole lines as bytes. Of an oversized line, `bytes` is only the beginning. */
export interface Cut {
  readonly bytes: Buffer;
  /** How many bytes of the input the cut stands for. */
  readonly length: number;
  readonly oversized: boolean;
}

const LF = 10;
const CR = 13;
const OVERSIZED_PREVIEW_BYTES = 1024;

/** Regroups chunks of bytes so that each ends with a line. It never holds much more than one line of the limit. */
export class LineCutter {
  /** Bytes in a code unit. In every other encoding, the bytes of CR and LF are never part of another character. */
  private readonly unit: 1 | 2;

  constructor(
    private readonly input: ByteInput,
    private unread: Buffer,
    private readonly encoding: string,
    private readonly maxLineBytes: number,
  ) {
    this.unit = encoding.startsWith("utf-16") ? 2 : 1;
  }

  async next(): Promise<Cut | undefined> {
    const { unit, maxLineBytes } = this;
    const parts: Buffer[] = [];
    let length = 0;
    let firstEnd;
    while ((firstEnd = this.firstLineEnd(this.unread, 0)) === 0) {
      const chunk = await this.input.read();
      if (!chunk) break;
      // Half a unit stays, and so does a CR, whose LF may be in the next chunk.
      let settled = this.unread.length - (this.unread.length % unit);
      if (settled > 0 && this.codeAt(this.unread, settled - unit) === CR) settled -= unit;
      if (length <= Math.max(maxLineBytes, OVERSIZED_PREVIEW_BYTES)) parts.push(this.unread.subarray(0, settled));
      length += settled;
      this.unread = settled === this.unread.length ? chunk : Buffer.concat([this.unread.subarray(settled), chunk]);
    }
    const { unread } = this;
    firstEnd ||= unread.length;
    const oversized = length + firstEnd > maxLineBytes;
    // Looking no further than the limit means that only the first line of a cut can be past it.
    const end = oversized ? firstEnd : this.lastLineEnd(unread, firstEnd, firstEnd + maxLineBytes);
    parts.push(unread.subarray(0, end));
    length += end;
    this.unread = unread.subarray(end);
    if (length === 0) return undefined;
    return {
      bytes: Buffer.concat(parts, oversized ? Math.min(length, OVERSIZED_PREVIEW_BYTES) : length),
      length,
      oversized,
    };
  }

  /** The lines of a cut, one by one. */
  *split(bytes: Buffer): Generator<Buffer> {
    for (let start = 0, end; start < bytes.length; start = end) {
      end = this.firstLineEnd(bytes, start) || bytes.length;
      yield bytes.subarray(start, end);
    }
  }

  /** The offset after the first line end, or 0. */
  private firstLineEnd(bytes: Buffer, from: number): number {
    const found = [bytes.indexOf(LF, from), bytes.indexOf(CR, from)].filter((index) => index >= 0);
    if (found.length === 0) return 0;
    const first = Math.min(...found);
    for (let end = first - (first % this.unit) + this.unit; end <= bytes.length; end += this.unit) {
      if (this.endsLine(bytes, end)) return end;
    }
    return 0;
  }

  /** The offset after the last line end up to `limit`, or else `from`. */
  private lastLineEnd(bytes: Buffer, from: number, limit: number): number {
    let end = Math.min(bytes.length, limit);
    end -= end % this.unit;
    while (end > from && !this.endsLine(bytes, end)) end -= this.unit;
    return Math.max(end, from);
  }

  private endsLine(bytes: Buffer, end: number): boolean {
    const code = this.codeAt(bytes, end - this.unit);
    return code === LF || (code === CR && end + this.unit <= bytes.length && this.codeAt(bytes, end) !== LF);
  }

  private codeAt(bytes: Buffer, offset: number): number {
    if (this.unit === 1) return bytes[offset];
    return this.encoding === "utf-16le" ? bytes.readUInt16LE(offset) : bytes.readUInt16BE(offset);
  }
}
