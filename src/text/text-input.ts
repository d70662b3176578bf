import { isAscii, isUtf8, transcode } from "node:buffer";
import { TextDecoder } from "node:util";
import { ByteInput, type ByteProgress, type Input } from "./byte-input.js";
import { FileError } from "./file-error.js";
import { LineCutter } from "./line-cutter.js";

/** How to turn a file's bytes into text. */
export interface TextOptions {
  /** Any label that `TextDecoder` knows, such as `"windows-1252"`. UTF-8 by default. A byte order mark overrides it. */
  readonly encoding?: string;
  /** The size past which a row or line is a bad one. 16 MiB by default. */
  readonly maxRowBytes?: number;
}

/** A place in a file: `skip` characters after the line that starts at byte `offset`. */
export interface TextPosition {
  readonly encoding: string;
  readonly offset: number;
  readonly skip: number;
}

/** Whole lines with their ends, which only the last line of a file may lack. */
export interface TextBlock {
  readonly text: string;
  readonly start: TextPosition;
  readonly end: TextPosition;
  /** If set, the block is one line past the size limit, and `text` only its beginning. */
  readonly oversized: boolean;
}

export const DEFAULT_MAX_ROW_BYTES = 16 * 1024 * 1024;
/** A row has to fit in a string, with room for the text around it. */
export const MAX_ROW_BYTES = 256 * 1024 * 1024;

const BYTE_ORDER_MARKS = [
  { encoding: "utf-8", mark: Buffer.from([0xef, 0xbb, 0xbf]) },
  { encoding: "utf-16le", mark: Buffer.from([0xff, 0xfe]) },
  { encoding: "utf-16be", mark: Buffer.from([0xfe, 0xff]) },
];

/** The position `characters` further on. */
export function advance({ encoding, offset, skip }: TextPosition, characters: number): TextPosition {
  return { encoding, offset, skip: skip + characters };
}

/** Decoded text in blocks of whole lines. Each block decodes on its own, so reading can start again at any of them. */
export class TextInput {
  readonly name: string;
  readonly maxRowBytes: number;
  private cutter: LineCutter | undefined;
  private position: TextPosition;
  private invalid = false;

  private constructor(
    private readonly bytes: ByteInput,
    options: TextOptions,
    start: TextPosition,
  ) {
    this.name = bytes.name;
    this.maxRowBytes = options.maxRowBytes ?? DEFAULT_MAX_ROW_BYTES;
    this.position = start;
  }

  static async open(input: Input, options: TextOptions = {}, at?: TextPosition): Promise<TextInput> {
    const start = at ?? { encoding: new TextDecoder(options.encoding).encoding, offset: 0, skip: 0 };
    return new TextInput(await ByteInput.open(input, start.offset), options, start);
  }

  /** The next block, or `undefined` at the end. The caller counts lines: `line` is the next one's, for an error. */
  async read(line: number): Promise<TextBlock | undefined> {
    const cutter = (this.cutter ??= await this.begin());
    while (!this.invalid) {
      const cut = await cutter.next();
      if (!cut) return undefined;
      const start = this.position;
      const { encoding, offset, skip } = start;
      const { oversized } = cut;
      // Resuming under a lower limit than before.
      if (oversized && skip > 0) throw this.tooLarge(line);
      const text = oversized ? new TextDecoder(encoding).decode(cut.bytes) : this.decodeValidLines(cut.bytes, cutter);
      const end = { encoding, offset: offset + cut.length, skip: Math.max(0, skip - text.length) };
      this.position = end;
      if (skip < text.length) return { text: text.slice(skip), start, end, oversized };
    }
    const problem = `this line is not valid ${this.position.encoding}. Set the \`encoding\` option to the file's own, such as "windows-1252" or "utf-16le"`;
    throw new FileError("BAD_ENCODING", this.name, line, problem);
  }

  /** The error for a row past the size limit. */
  tooLarge(line: number): FileError {
    const problem = `the row is larger than ${this.maxRowBytes} bytes. Raise \`maxRowBytes\` if it is meant to be`;
    return new FileError("ROW_TOO_LARGE", this.name, line, problem);
  }

  progress(): ByteProgress {
    return this.bytes.progress();
  }

  close(): void {
    this.bytes.close();
  }

  private async begin(): Promise<LineCutter> {
    let head: Buffer = Buffer.alloc(0);
    if (this.position.offset === 0) {
      for (let chunk; head.length < 3 && (chunk = await this.bytes.read());) head = Buffer.concat([head, chunk]);
      const marked = BYTE_ORDER_MARKS.find(({ mark }) => mark.equals(head.subarray(0, mark.length)));
      if (marked) this.position = { ...this.position, encoding: marked.encoding, offset: marked.mark.length };
      // UTF-16 without a mark would pass as UTF-8 with a NUL beside every letter.
      else this.invalid = this.position.encoding === "utf-8" && head.subarray(0, 2).includes(0);
      head = head.subarray(marked?.mark.length);
    }
    return new LineCutter(this.bytes, head, this.position.encoding, this.maxRowBytes);
  }

  /** Stops before the first invalid line, so that the next read can name it. */
  private decodeValidLines(bytes: Buffer, cutter: LineCutter): string {
    const { encoding } = this.position;
    let text = "";
    try {
      return decode(bytes, encoding);
    } catch {
      this.invalid = true;
    }
    try {
      for (const line of cutter.split(bytes)) text += decode(line, encoding);
    } catch {
      // Expected: `text` now ends where the invalid line begins.
    }
    return text;
  }
}

function decode(bytes: Buffer, encoding: string): string {
  // These take a third of the time of a decoder on Node 20.
  if (encoding === "utf-8" && isAscii(bytes)) return bytes.toString("latin1");
  if (encoding === "utf-8" && isUtf8(bytes)) return transcode(bytes, "utf8", "utf16le").toString("utf16le");
  const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
  // Unless it streams, Node 20 decodes windows-1252 as Latin-1.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}
