import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { crypto } from "../../support/digest.js";
import { ioError } from "../../text/file-error.js";

/** Two SHA-256 hashes in hex. The entries of a group can be removed together. */
interface Key {
  readonly group: string;
  readonly variant: string;
}

type Stored<Head> = Head & { readonly body: Buffer | undefined };

/** The folder may hold the user's files too. Only entries, and those that a kill left half written, are ever removed. */
const SHARD = /^[\da-f]{2}$/;
const OWN_FILE = /^[\da-f]{62}(?:\.[\da-f-]{36})?$/;
const GROUP_LENGTH = 40;
/** The share of the limit that a sweep leaves free, and so what can be written before the next. */
const HEADROOM = 0.1;

const folders = new Map<string, CacheFolder<object>>();

/** Entries on disk, one to a file: a line of JSON, then the body. Those used longest ago go when it is full. */
export class CacheFolder<Head extends object> {
  private bytesUntilSweep = 0;
  private sweeping: Promise<void> | undefined;

  private constructor(
    private readonly dir: string,
    private readonly maxBytes: number,
  ) {}

  /** Shared by all the runs of a thread, so that each need not measure the folder again. */
  static at<Head extends object>(dir: string, maxBytes: number): CacheFolder<Head> {
    const name = `${maxBytes} ${resolve(dir)}`;
    if (!folders.has(name)) folders.set(name, new CacheFolder(resolve(dir), maxBytes));
    return folders.get(name) as CacheFolder<Head>;
  }

  /** A file that is missing or damaged is a miss. */
  async read(key: Key): Promise<Stored<Head> | undefined> {
    try {
      const path = this.pathOf(key);
      const now = new Date();
      const [file] = await Promise.all([readFile(path), utimes(path, now, now).catch(() => {})]);
      const start = file.indexOf("\n") + 1;
      const { head, size } = JSON.parse(file.toString("utf8", 0, start)) as { head?: Head; size?: number };
      if (file.length !== start + (size ?? 0) || !head) return undefined;
      return { ...head, body: size === undefined ? undefined : file.subarray(start) };
    } catch {
      return undefined;
    }
  }

  async write(key: Key, { body, ...head }: Stored<Head>): Promise<void> {
    const line = `${JSON.stringify({ head, size: body?.length })}\n`;
    const path = this.pathOf(key);
    const partial = `${path}.${crypto().randomUUID()}`;
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(partial, [line, body ?? ""], { mode: 0o600 });
      // Another process's sweep may have taken it, which only makes a miss.
      await rename(partial, path).catch(unlessMissing);
      this.bytesUntilSweep -= Buffer.byteLength(line) + (body?.length ?? 0);
      while (this.bytesUntilSweep < 0)
        await (this.sweeping ??= this.sweep().finally(() => (this.sweeping = undefined)));
    } catch (error) {
      await rm(partial, { force: true }).catch(() => {});
      throw ioError("WRITE_FAILED", this.dir, error);
    }
  }

  async remove(group: string): Promise<void> {
    const shard = join(this.dir, group.slice(0, 2));
    try {
      const names = (await readdir(shard).catch(unlessMissing)) ?? [];
      const members = names.filter((name) => name.startsWith(group.slice(2, GROUP_LENGTH)));
      await Promise.all(members.map((name) => rm(join(shard, name), { force: true })));
    } catch (error) {
      throw ioError("WRITE_FAILED", this.dir, error);
    }
  }

  private async sweep(): Promise<void> {
    this.bytesUntilSweep = this.maxBytes * HEADROOM;
    const files: { path: string; size: number; usedAt: number }[] = [];
    for (const shard of await readdir(this.dir, { withFileTypes: true })) {
      if (!shard.isDirectory() || !SHARD.test(shard.name)) continue;
      const names = (await readdir(join(this.dir, shard.name))).filter((name) => OWN_FILE.test(name));
      const measure = async (name: string): Promise<void> => {
        const path = join(this.dir, shard.name, name);
        const stats = await stat(path).catch(unlessMissing);
        if (stats) files.push({ path, size: stats.size, usedAt: stats.mtimeMs });
      };
      await Promise.all(names.map(measure));
    }
    const allowed = this.maxBytes * (1 - HEADROOM);
    let room = allowed;
    for (const { path, size } of files.sort((a, b) => b.usedAt - a.usedAt)) {
      // One that could never fit goes alone.
      if (size > allowed || (room -= size) < 0) await rm(path, { force: true });
    }
  }

  private pathOf({ group, variant }: Key): string {
    return join(this.dir, group.slice(0, 2), group.slice(2, GROUP_LENGTH) + variant.slice(GROUP_LENGTH));
  }
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}
