import { TextDecoder } from "node:util";
import { ByteInput, type Input } from "./byte-input.js";
import { FileError } from "./file-error.js";

const BYTE_ORDER_MARKS = [
  { encoding: "utf-8", mark: Buffer.from([0xef, 0xbb, 0xbf]) },
  { encoding: "utf-16le", mark: Buffer.from([0xff, 0xfe]) },
  { encoding: "utf-16be", mark: Buffer.from([0xfe, 0xff]) },
];
/** No UTF-8 has this byte. It stands for bytes that another encoding refused, so that one check finds both. */
const INVALID = Buffer.from([0xff]);

/** The text of an input as UTF-8 bytes, whatever its own encoding. It holds what has been read but not yet used. */
export class TextInput {
  readonly name: string;
  buffer: Buffer = Buffer.alloc(0);
  /** Where `buffer` starts, in bytes of UTF-8. */
  offset = 0;
  /** Whether nothing follows `buffer`. */
  ended = false;
  private started = false;
  /** Set unless the input is UTF-8 already. */
  private decoder: TextDecoder | undefined;
  private pending: Promise<Buffer | undefined> | undefined;
  private closed = false;

  private constructor(
    private readonly input: Input,
    private bytes: ByteInput,
    private encoding: string,
  ) {
    this.name = bytes.name;
  }

  static async open(input: Input, encoding?: string): Promise<TextInput> {
    return new TextInput(input, await ByteInput.open(input, 0), new TextDecoder(encoding).encoding);
  }

  get live(): boolean {
    return this.bytes.live;
  }

  /** Reads until the buffer holds more than `size` bytes, the input ends, or `enough` says so of a live input. */
  async fill(size: number, enough?: (length: number, lastChunk: Buffer) => boolean | Promise<boolean>): Promise<void> {
    if (!this.started) await this.start();
    const chunks = [this.buffer];
    for (let { length } = this.buffer; length <= size && !this.ended;) {
      if (this.live && (await enough?.(length, chunks.at(-1)!))) break;
      const chunk = this.toUtf8(await (this.pending ?? this.bytes.read()));
      this.pending = undefined;
      if (chunk.length > 0) chunks.push(chunk);
      length += chunk.length;
    }
    if (chunks.length === 1) return;
    this.buffer = Buffer.concat(chunks);
    this.bytes.recycle();
  }

  /** Whether nothing arrives for so long. */
  pauses(ms: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms, true);
      const arrived = (): void => {
        clearTimeout(timer);
        resolve(false);
      };
      (this.pending ??= this.bytes.read()).then(arrived, arrived);
    });
  }

  take(length: number): Buffer {
    const taken = this.buffer.subarray(0, length);
    this.buffer = this.buffer.subarray(length);
    this.offset += taken.length;
    return taken;
  }

  /** Moves forward. Only in UTF-8 is an offset a place in the file, so other encodings are decoded up to it. */
  async seek(offset: number): Promise<void> {
    await this.fill(0);
    if (!this.decoder && !this.live && offset > this.offset + this.buffer.length) {
      this.bytes.close();
      this.bytes = await ByteInput.open(this.input, offset);
      if (this.closed) this.close();
      [this.buffer, this.offset, this.ended] = [Buffer.alloc(0), offset, false];
    }
    while (this.offset < offset && this.take(offset - this.offset).length > 0) await this.fill(0);
  }

  /** The error for bytes that are not valid. A decoder refuses a whole chunk, and does not say where. */
  invalid(line: number): FileError {
    const where = this.decoder ? "this line or one soon after it" : "this line";
    const problem = `${where} is not valid ${this.encoding}. Set the \`encoding\` option to the file's own, such as "windows-1252" or "utf-16le"`;
    return new FileError("BAD_ENCODING", this.name, line, problem);
  }

  progress(): { done: number; total: number | undefined } {
    const { done, total } = this.bytes.progress();
    return { done: this.decoder || this.bytes.compressed ? done : this.offset, total };
  }

  close(): void {
    this.closed = true;
    this.bytes.close();
  }

  private async start(): Promise<void> {
    this.started = true;
    await this.fill(2, (length, last) => length > 0 && last.at(-1) === 10);
    const head = this.buffer;
    const marked = BYTE_ORDER_MARKS.find(({ mark }) => mark.equals(head.subarray(0, mark.length)));
    this.encoding = marked?.encoding ?? this.encoding;
    if (this.encoding === "utf-8") {
      // UTF-16 without a mark would pass as UTF-8 with a NUL beside every letter.
      if (head.subarray(0, 2).includes(0)) throw this.invalid(1);
      if (marked) this.take(marked.mark.length);
    } else {
      this.decoder = new TextDecoder(this.encoding, { fatal: true });
      this.buffer = Buffer.concat(this.ended ? [this.toUtf8(head), this.toUtf8(undefined)] : [this.toUtf8(head)]);
    }
  }

  private toUtf8(chunk: Buffer | undefined): Buffer {
    this.ended ||= !chunk;
    try {
      return this.decoder ? Buffer.from(this.decoder.decode(chunk, { stream: !!chunk })) : (chunk ?? Buffer.alloc(0));
    } catch {
      this.ended = true;
      return INVALID;
    }
  }
}
