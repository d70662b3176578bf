import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, open, readFile, rename, rm, writeFile, type FileHandle } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { threadId } from "node:worker_threads";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { crypto } from "../support/digest.js";
import { ioError, systemCode } from "../text/file-error.js";
import { WebError } from "./errors.js";
import { tooLarge, undecodable } from "./http/decompress.js";

/** What a download leaves beside its target, so that the next can take over its partial file. */
interface Claim {
  /** Part of the partial file's name. */
  readonly tag: string;
  readonly pid: number;
  readonly threadId: number;
  /** A hash of the URL, which may hold a secret. */
  readonly source: string;
  readonly validator: string | undefined;
}

/** The tags of this thread's open files. */
const openTags = new Set<string>();

/**
 * A hidden file beside the target that takes its place when it is whole. Each download has its own, so two of one
 * target cannot mix their bytes, and takes over another's only if that one's writer has gone.
 */
export class DownloadFile {
  size = 0;
  /** Names the version that the bytes are from. Without one they cannot be continued, and are not kept. */
  validator: string | undefined;
  private readonly tag = crypto().randomBytes(8).toString("hex");
  private readonly stem: string;
  private readonly path: string;
  private handle: FileHandle | undefined;

  private constructor(
    private readonly target: string,
    private readonly source: string,
  ) {
    const name = basename(target);
    this.stem = join(dirname(target), `.${[...name].slice(0, 48).join("")}.${hash(name).slice(0, 8)}`);
    this.path = this.pathOf(this.tag);
    openTags.add(this.tag);
  }

  static async open(target: string, url: string): Promise<DownloadFile> {
    const file = new DownloadFile(target, hash(url));
    // Whatever goes wrong, the download can still start from nothing.
    await file.takeOver().catch(() => {});
    return file;
  }

  restart(validator: string | undefined): Promise<void> {
    return this.writing(async () => {
      await mkdir(dirname(this.target), { recursive: true });
      // Emptied first, so that a kill cannot leave old bytes under the new version's name.
      await this.handle?.truncate(0);
      this.size = 0;
      await this.claim(validator);
    });
  }

  append(chunks: Buffer[]): Promise<void> {
    return this.writing(async () => {
      const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      await this.handle!.appendFile(bytes);
      this.size += bytes.length;
    });
  }

  /** Undoes the codings, puts the file in the target's place, and gives its size. */
  finish(codings: string[], url: URL, maxBytes: number): Promise<number> {
    return this.writing(async () => {
      this.validator = undefined;
      const isCoded = codings.length > 0 && this.size > 0;
      if (isCoded) await this.decode(codings, url, maxBytes);
      else await this.handle!.datasync();
      await this.handle!.close();
      await rename(isCoded ? `${this.path}.decoded` : this.path, this.target);
      return this.size;
    });
  }

  /** Leaves the bytes behind only if they can be continued. */
  async close(): Promise<void> {
    await this.handle?.close().catch(() => {});
    if (this.handle && (this.validator === undefined || this.size === 0)) {
      await Promise.allSettled([this.remove(this.tag), rm(`${this.stem}.download`)]);
    }
    openTags.delete(this.tag);
  }

  private async takeOver(): Promise<void> {
    const claim = JSON.parse(await readFile(`${this.stem}.download`, "utf8")) as Claim;
    if (!/^[\da-f]{16}$/.test(claim.tag) || isInUse(claim)) return;
    const continues = claim.source === this.source && claim.validator !== undefined;
    if (continues) await rename(this.pathOf(claim.tag), this.path);
    await Promise.all([this.remove(claim.tag), continues ? this.claim(claim.validator) : rm(`${this.stem}.download`)]);
    if (continues) this.size = (await this.handle!.stat()).size;
  }

  private async claim(validator: string | undefined): Promise<void> {
    const claim: Claim = { tag: this.tag, pid: process.pid, threadId, source: this.source, validator };
    await writeFile(`${this.stem}.download`, JSON.stringify(claim));
    this.handle ??= await open(this.path, "a");
    this.validator = validator;
  }

  private async decode(codings: string[], url: URL, maxBytes: number): Promise<void> {
    this.size = 0;
    const count = new Transform({
      transform: (chunk: Buffer, _, done) =>
        done((this.size += chunk.length) > maxBytes ? tooLarge(url, maxBytes) : null, chunk),
    });
    const decoders = codings.map((coding) => (coding === "br" ? createBrotliDecompress() : createUnzip()));
    const output = createWriteStream(`${this.path}.decoded`, { flush: true });
    try {
      await pipeline([createReadStream(this.path), ...decoders, count, output]);
    } catch (error) {
      throw /^(?:Z_|ERR__)/.test(systemCode(error) ?? "") ? undecodable(url, codings.join(), error) : error;
    }
  }

  private async remove(tag: string): Promise<void> {
    await Promise.all(["", ".decoded"].map((ending) => rm(this.pathOf(tag) + ending, { force: true })));
  }

  private pathOf(tag: string): string {
    return `${this.stem}.${tag}.partial`;
  }

  private async writing<Value>(work: () => Promise<Value>): Promise<Value> {
    try {
      return await work();
    } catch (error) {
      throw error instanceof WebError ? error : ioError("WRITE_FAILED", this.target, error);
    }
  }
}

function isInUse(claim: Claim): boolean {
  if (claim.pid === process.pid) return claim.threadId !== threadId || openTags.has(claim.tag);
  try {
    return process.kill(claim.pid, 0);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

function hash(text: string): string {
  return crypto().hash("sha256", text);
}
