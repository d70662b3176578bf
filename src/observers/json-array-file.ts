import { closeSync, fstatSync, ftruncateSync, openSync, writeSync } from "node:fs";

const END = "\n]\n";
const FLUSH_CHARACTERS = 1 << 16;

/**
 * A JSON array that grows on disk, and is whole after every write: each ends with the bracket that the next overwrites.
 * Writes are synchronous, so a disk that falls behind slows the writer and fills no memory.
 */
export class JsonArrayFile {
  private readonly descriptor: number;
  private position = 0;
  private pending = "[";
  private separator = "\n";

  constructor(path: string) {
    this.descriptor = openSync(path, "w");
    if (!fstatSync(this.descriptor).isFile()) {
      this.close();
      throw Object.assign(new Error(`${path} is not a regular file`), { code: "EINVAL" });
    }
    this.flush();
  }

  /** About how many bytes it holds. */
  get size(): number {
    return this.position + this.pending.length;
  }

  add(json: string): void {
    this.pending += this.separator + json;
    this.separator = ",\n";
    if (this.pending.length >= FLUSH_CHARACTERS) this.flush();
  }

  flush(): void {
    if (this.pending === "") return;
    const bytes = Buffer.from(this.pending + END);
    this.pending = "";
    try {
      for (let at = 0; at < bytes.length;)
        at += writeSync(this.descriptor, bytes, at, bytes.length - at, this.position + at);
    } catch (error) {
      // On a full disk the earlier end still fits.
      ftruncateSync(this.descriptor, this.position + END.length);
      writeSync(this.descriptor, END, this.position);
      throw error;
    }
    this.position += bytes.length - END.length;
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
