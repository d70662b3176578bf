import type { StandardSchemaV1 } from "@standard-schema/spec";
import { open, stat } from "node:fs/promises";
import { Source, type SourceContext, type SourceReader } from "../index.js";
import { ByteInput, type Input } from "../text/byte-input.js";
import { fileDigest } from "../text/file-digest.js";
import { isGzip } from "../text/gzip.js";
import { failedToRead, regularFile } from "./regular-file.js";
import { validateRows } from "./validate.js";

/** Bytes that can be read in any order. */
export interface BinaryFile {
  readonly name: string;
  readonly byteLength: number;
  slice(start: number, end?: number): Promise<ArrayBuffer>;
}

/** The items of neighbouring rows. */
export interface NumberedItems {
  readonly items: unknown[];
  /** The number of each one's row, from 1. */
  readonly numbers: readonly number[];
  /** The number of the file's last row. */
  readonly total: number;
}

/** What makes a binary file a sequence of items. */
export interface BinaryFormat {
  /** The format's name and whichever options decide what its items are. */
  readonly identity: readonly unknown[];
  readonly schema: StandardSchemaV1 | undefined;
  /** The items of the rows whose numbers are above `after`, in batches that are not empty. */
  read(file: BinaryFile, after: number, log: SourceContext["log"]): AsyncIterator<NumberedItems, undefined>;
}

/** The rows of a file that a library decodes. The cursor is the number of a row. */
export class BinarySource<Item> extends Source<Item, number> {
  constructor(
    private readonly input: Input,
    private readonly format: BinaryFormat,
  ) {
    super();
  }

  async fingerprint(): Promise<string | undefined> {
    const path = await regularFile(this.input);
    return path && `${JSON.stringify(this.format.identity)} ${await fileDigest(path).catch(failedToRead(path))}`;
  }

  async open(cursor = 0, context?: SourceContext): Promise<SourceReader<Item, number>> {
    const { input, format } = this;
    const path = await regularFile(input);
    if (path) context?.reads?.(path);
    const file = await (path && !isGzip(path) ? onDisk(path).catch(failedToRead(path)) : inMemory(input));
    const batches = format.read(file, cursor, cursor > 0 ? undefined : context?.log?.bind(context));
    let progress = { done: cursor, total: undefined as number | undefined };
    return {
      async read() {
        const { value } = await batches.next().catch(failedToRead(file.name));
        if (!value) return undefined;
        const { items, numbers, total } = value;
        if (format.schema) await validateRows(format.schema, items, file.name, numbers);
        progress = { done: numbers[numbers.length - 1], total };
        return { items: items as Item[], cursorAfter: (index) => numbers[index], last: progress.done === total };
      },
      progress: () => progress,
      close: () => file.close(),
    };
  }
}

type OpenFile = BinaryFile & { close(): Promise<void> | void };

async function onDisk(name: string): Promise<OpenFile> {
  const { size } = await stat(name);
  const handle = await open(name);
  async function slice(start: number, end = size): Promise<ArrayBuffer> {
    if (start < 0 || end > size) throw new Error("it is damaged or cut short");
    const bytes = new Uint8Array(end - start);
    for (let done = 0; done < bytes.length;) {
      const { bytesRead } = await handle.read(bytes, done, bytes.length - done, start + done);
      if (bytesRead === 0) throw new Error("it was cut short while it was being read");
      done += bytesRead;
    }
    return bytes.buffer;
  }
  return { name, byteLength: size, slice, close: () => handle.close() };
}

/** These formats keep their index at the end, so what cannot seek is read whole. */
async function inMemory(input: Input): Promise<OpenFile> {
  const bytes = await ByteInput.open(input, 0);
  const chunks: Buffer[] = [];
  try {
    for (let chunk; (chunk = await bytes.read());) chunks.push(chunk);
  } finally {
    bytes.close();
  }
  const blob = new Blob(chunks);
  return {
    name: bytes.name,
    byteLength: blob.size,
    slice: (start, end) => blob.slice(start, end).arrayBuffer(),
    close() {},
  };
}
