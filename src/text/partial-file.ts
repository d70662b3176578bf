import { constants, createReadStream, fstatSync, type Stats } from "node:fs";
import { access, mkdir, readlink, realpath, rename, rm, stat, type FileHandle } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { FileError, systemCode } from "./file-error.js";
import { extendCrc } from "./gzip.js";
import { partialPath, removeAbandoned } from "./partial-names.js";
import type { Sink, Written } from "./sink.js";
import { withFile } from "./with-file.js";

/** Ties a partial file to a journalled run. */
export interface Durability {
  /** The same on every resume. */
  readonly id: string;
  /** What the file held at the last checkpoint, and what it would hold had it been finished straight after. */
  readonly earlier: { readonly written: Written; finished(): Promise<Written> } | undefined;
  /** Whether the rename may already have happened. */
  readonly finishing: boolean;
  /** Whether the file was put in place, and a retry now adds rows to it. */
  readonly reopened?: boolean;
  /** Has the journal delete the partial file, should the run have no more use for it. */
  readonly registerWorkingFile?: (path: string) => Promise<void>;
}

/** The partial file of each target now being written. A second writer is refused, as its rename would undo the first. */
const claims = new Map<string, string>();

/** After this many bytes the disk is asked to catch up, so that the sync at the end has little left to wait for. */
const WRITE_BACK_BYTES = 4 * 1024 * 1024;
/** Never creates the file, nor writes through a link that someone has left under its name. */
const WRITE = constants.O_WRONLY | constants.O_NOFOLLOW;

/** A hidden file beside the target that takes its place on `commit`. Until then the target is untouched. */
export class PartialFile implements Sink {
  readonly closed = false;
  private written: Written = { length: 0, crc: 0 };
  /** The length at the last checkpoint, and when the last write-back began. */
  private syncedLength = 0;
  private writeBackLength = 0;
  /** Stays set if it fails, since the system reports a failed sync only once. */
  private writeBack: Promise<void> | undefined;

  private constructor(
    private readonly name: string,
    private readonly target: string,
    readonly path: string,
    private readonly durability: Durability | undefined,
  ) {}

  /** `existing` describes the file now at `name`, whose permissions and owner the new one keeps. */
  static async open(name: string, existing: Stats | undefined, durability?: Durability): Promise<PartialFile> {
    // A rename would replace a read-only file without complaint.
    const [target] = await Promise.all(existing ? [realpath(name), access(name, constants.W_OK)] : [followLinks(name)]);
    const path = await partialPath(target, durability?.id);
    if ((claims.get(target) ?? path) !== path) {
      const problem = "another writer is writing this file, and one would replace the other. Give each its own path";
      throw new FileError("TARGET_IN_USE", name, undefined, problem);
    }
    claims.set(target, path);
    const file = new PartialFile(name, target, path, durability);
    try {
      await Promise.all([file.start(existing), removeAbandoned(target, path)]);
      return file;
    } catch (error) {
      await file.abort();
      throw error;
    }
  }

  async write(chunks: readonly Uint8Array[]): Promise<void> {
    const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    await withFile(this.path, WRITE | constants.O_APPEND, async (handle) => {
      const { bytesWritten } = await handle.writev(chunks);
      // A disk that fills up answers with a short write, and gives its error only for the next.
      if (bytesWritten < length) await handle.appendFile(Buffer.concat(chunks).subarray(bytesWritten));
    });
    // Only a resumed run needs the checksum.
    const crc = this.durability ? chunks.reduce(extendCrc, this.written.crc) : 0;
    this.written = { length: this.written.length + length, crc };
    if (this.written.length - this.writeBackLength < WRITE_BACK_BYTES || this.writeBack) return;
    this.writeBackLength = this.written.length;
    this.writeBack = withFile(this.path, WRITE, (handle) => handle.datasync());
    this.writeBack.then(
      () => (this.writeBack = undefined),
      () => {},
    );
  }

  /** Makes what was written durable. */
  async checkpoint(): Promise<Written> {
    if (this.written.length === this.syncedLength) return this.written;
    await this.writeBack;
    await withFile(this.path, WRITE, (handle) => handle.datasync());
    if (this.syncedLength === 0) await syncFolder(dirname(this.path));
    this.syncedLength = this.writeBackLength = this.written.length;
    return this.written;
  }

  async prepare(): Promise<void> {
    await this.writeBack;
    await withFile(this.path, WRITE, (handle) => handle.sync());
  }

  async commit(): Promise<void> {
    await rename(this.path, this.target);
    if (this.durability) await syncFolder(dirname(this.target));
    this.release();
  }

  async abort(): Promise<void> {
    this.release();
    if (!this.durability) await rm(this.path, { force: true });
  }

  private async start(existing: Stats | undefined): Promise<void> {
    const { earlier, finishing, reopened } = this.durability ?? {};
    if (!earlier) return this.create(existing);
    const { length } = earlier.written;
    const size = (await statIfExists(this.path))?.size;
    // While finishing, a missing or short file may mean that the rename is done, or that copying it back was interrupted.
    if (reopened || (finishing && length > (size ?? 0))) {
      if (await holds(this.target, await earlier.finished())) return this.copyTarget(existing, length);
      if (reopened) {
        const problem = `cannot add rows: the file has been ${existing ? "changed" : "removed"} since the run wrote it`;
        throw new FileError("TARGET_CHANGED", this.name, undefined, `${problem}. Put it back, or start the run afresh`);
      }
    }
    if (length === 0) return this.create(existing);
    if (size === undefined) throw this.lost("is missing");
    if (size < length) throw this.lost(`has ${size} of its ${length} bytes`);
    // Windows does not truncate a file that was opened for appending.
    await withFile(this.path, WRITE, (handle) => handle.truncate(length));
    this.written = { length, crc: earlier.written.crc };
    this.syncedLength = this.writeBackLength = length;
  }

  private async create(existing: Stats | undefined): Promise<void> {
    await this.durability?.registerWorkingFile?.(this.path);
    if (this.durability) await rm(this.path, { force: true });
    await withFile(this.path, "wx", (handle) => copyOwnership(existing, handle), existing ? 0o600 : 0o666);
  }

  private async copyTarget(existing: Stats | undefined, length: number): Promise<void> {
    await this.create(existing);
    if (length === 0) return;
    for await (const chunk of createReadStream(this.target, { end: length - 1, highWaterMark: 1 << 20 })) {
      await this.write([chunk as Buffer]);
    }
  }

  private release(): void {
    if (claims.get(this.target) === this.path) claims.delete(this.target);
  }

  private lost(state: string): FileError {
    const problem = `cannot resume: the rows written so far should be in ${this.path}, which ${state}`;
    const advice = "Put it back, or the writer's path if you changed that, or start the run afresh";
    return new FileError("PARTIAL_LOST", this.name, undefined, `${problem}. ${advice}`);
  }
}

/** Only root may give a file away, and some file systems have neither owners nor modes. */
async function copyOwnership(from: Stats | undefined, to: FileHandle): Promise<void> {
  if (!from) return;
  const { uid, gid } = fstatSync(to.fd);
  if (uid !== from.uid || gid !== from.gid) {
    await to.chown(from.uid, from.gid).catch(() => to.chown(-1, from.gid).catch(() => {}));
  }
  await to.chmod(from.mode & 0o7777).catch(() => {});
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
  try {
    await withFile(path, "r", (folder) => folder.sync());
  } catch (error) {
    if (systemCode(error) !== "EINVAL") throw error;
  }
}
