import { createHash, randomUUID } from "node:crypto";
import { constants, createReadStream, type Stats } from "node:fs";
import { access, mkdir, open, readlink, realpath, rename, rm, stat, type FileHandle } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { FileError, systemCode } from "./file-error.js";
import { extendCrc } from "./gzip.js";
import type { Sink, Written } from "./sink.js";

/** Ties an output to a journalled run. */
export interface Durability {
  /** The same on every resume. */
  readonly id: string;
  readonly written: Written | undefined;
  /** Whether the rename may already have happened. */
  readonly finishing: boolean;
  /** Has the journal delete the partial file, should the run have no more use for it. */
  readonly registerWorkingFile?: (path: string) => Promise<void>;
}

/** The partial file of each target now being written. Of two writers, the later rename would undo the earlier. */
const claims = new Map<string, string>();

/** After this many bytes the disk is asked to catch up, so that the sync at the end has little left to wait for. */
const WRITE_BACK_BYTES = 4 * 1024 * 1024;

/** A hidden file beside the target that takes its place on `commit`. Until then the target is untouched. */
export class PartialFile implements Sink {
  readonly closed = false;
  /** Missing if an earlier process has already renamed the file, which `commit` then verifies. */
  private handle: FileHandle | undefined;
  private written: Written;
  private folderSynced = false;
  private unsynced = 0;
  /** Stays set if it fails, since the system reports a failed sync only once. */
  private writeBack: Promise<void> | undefined;

  private constructor(
    private readonly name: string,
    private readonly target: string,
    private readonly path: string,
    private readonly durability: Durability | undefined,
  ) {
    this.written = durability?.written ?? { length: 0, crc: 0 };
  }

  /** `existing` describes the file now at `name`, whose permissions and owner the new one keeps. */
  static async open(name: string, existing: Stats | undefined, durability?: Durability): Promise<PartialFile> {
    // A rename would replace a read-only file without complaint.
    const [target] = await Promise.all(existing ? [realpath(name), access(name, constants.W_OK)] : [followLinks(name)]);
    const tag = createHash("sha256").update(`${durability?.id ?? randomUUID()}/${basename(target)}`);
    const path = join(
      dirname(target),
      `.${[...basename(target)].slice(0, 48).join("")}.${tag.digest("hex").slice(0, 16)}.partial`,
    );
    if ((claims.get(target) ?? path) !== path) {
      const problem = "another writer is writing this file, and one would replace the other. Give each its own path";
      throw new FileError("TARGET_IN_USE", name, undefined, problem);
    }
    claims.set(target, path);
    const file = new PartialFile(name, target, path, durability);
    try {
      await (durability?.written ? file.reopen() : file.create(existing));
      return file;
    } catch (error) {
      await file.abort();
      throw error;
    }
  }

  async write(bytes: Buffer): Promise<void> {
    await this.handle?.appendFile(bytes);
    // Only a resumed run needs the checksum.
    const crc = this.durability ? extendCrc(this.written.crc, bytes) : 0;
    this.written = { length: this.written.length + bytes.length, crc };
    if ((this.unsynced += bytes.length) < WRITE_BACK_BYTES || this.writeBack) return;
    this.unsynced = 0;
    this.writeBack = this.handle?.datasync();
    this.writeBack?.then(
      () => (this.writeBack = undefined),
      () => {},
    );
  }

  async sync(): Promise<Written> {
    await this.writeBack;
    await this.handle?.datasync();
    this.unsynced = 0;
    if (!this.folderSynced) await syncFolder(dirname(this.path));
    this.folderSynced = true;
    return this.written;
  }

  async commit(): Promise<void> {
    if (this.handle) {
      await this.writeBack;
      await this.handle.sync();
      await this.handle.close();
      await rename(this.path, this.target);
    } else if (!(await holds(this.target, this.written))) {
      throw this.lost("is missing");
    }
    if (this.durability) await syncFolder(dirname(this.target));
    this.release();
  }

  async abort(): Promise<void> {
    this.release();
    // A close can report a full disk, and whatever went wrong first has been reported already.
    await this.handle?.close().catch(() => {});
    if (this.handle && !this.durability) await rm(this.path, { force: true });
  }

  private async create(existing: Stats | undefined): Promise<void> {
    await this.durability?.registerWorkingFile?.(this.path);
    // Creating it afresh means never writing through a link that someone has left under this name.
    if (this.durability) await rm(this.path, { force: true });
    this.handle = await open(this.path, "ax", existing ? 0o600 : 0o666);
    if (!existing) return;
    // Only root may give a file away, and some file systems have neither owners nor modes.
    const { handle } = this;
    await handle.chown(existing.uid, existing.gid).catch(() => handle.chown(-1, existing.gid).catch(() => {}));
    await handle.chmod(existing.mode & 0o7777).catch(() => {});
  }

  private async reopen(): Promise<void> {
    const stats = await statIfExists(this.path);
    if (!stats && this.durability?.finishing) return;
    if (!stats) throw this.lost("is missing");
    if (stats.size < this.written.length) throw this.lost(`has ${stats.size} of its ${this.written.length} bytes`);
    this.handle = await open(this.path, "a");
    await this.handle.truncate(this.written.length);
  }

  private release(): void {
    if (claims.get(this.target) === this.path) claims.delete(this.target);
  }

  private lost(state: string): FileError {
    const problem = `cannot resume: the rows written so far were in ${this.path}, which ${state}. Put it back, or start the run afresh`;
    return new FileError("PARTIAL_LOST", this.name, undefined, problem);
  }
}

export async function statIfExists(path: string): Promise<Stats | undefined> {
  try {
    return await stat(path);
  } catch (error) {
    if (systemCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

/** The real path of a file that need not exist yet, making its folder. The caller's `stat` has ruled out a loop. */
async function followLinks(path: string): Promise<string> {
  await mkdir(dirname(path), { recursive: true });
  const folder = await realpath(dirname(path));
  const link = await readlink(path).catch(() => undefined);
  return link === undefined ? join(folder, basename(path)) : followLinks(resolve(folder, link));
}

async function holds(path: string, { length, crc }: Written): Promise<boolean> {
  if ((await statIfExists(path))?.size !== length) return false;
  let found = 0;
  for await (const chunk of createReadStream(path)) found = extendCrc(found, chunk as Buffer);
  return found === crc;
}

/** Makes a file's name durable. Windows cannot sync a folder, nor can some network file systems. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path);
  try {
    await folder.sync();
  } catch (error) {
    if (systemCode(error) !== "EINVAL") throw error;
  } finally {
    await folder.close();
  }
}
