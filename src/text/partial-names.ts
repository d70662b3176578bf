import { createHash, randomUUID } from "node:crypto";
import { readdir, readlink, rm, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { basename, dirname, join } from "node:path";
import { systemCode } from "./file-error.js";

/** The name of a partial file that no journal owns: its target's stem, a machine, a process id, and a random part. */
const UNJOURNALLED = /^\.(.*)\.([\da-f]{8})-(\d+)-[\da-f]{8}\.partial$/s;
/** Nothing says whether a process on another machine is alive, except that its file has not changed for this long. */
const ABANDONED_MS = 7 * 86_400_000;
/** A listing serves for this many times as long as it took, so many targets in a large folder cost no more than few. */
const LISTING_REUSE = 50;

const listings = new Map<string, Promise<RegExpExecArray[]>>();
let machine: Promise<string> | undefined;

const hashOf = (text: string, length: number): string =>
  createHash("sha256").update(text).digest("hex").slice(0, length);

/** Short enough to leave room for the rest of the name. */
const stemOf = (target: string): string => [...basename(target)].slice(0, 48).join("");

/** Stands for the processes whose ids this one can test. Containers may share a host name, but not a namespace. */
function thisMachine(): Promise<string> {
  return (machine ??= readlink("/proc/self/ns/pid")
    .catch(() => "")
    .then((namespace) => hashOf(`${hostname()} ${namespace}`, 8)));
}

/** Where the rows for `target` go until they are complete. Under a journal that is the same on every resume. */
export async function partialPath(target: string, journalId: string | undefined): Promise<string> {
  const tag =
    journalId === undefined
      ? `${await thisMachine()}-${process.pid}-${randomUUID().slice(0, 8)}`
      : hashOf(`${journalId}/${basename(target)}`, 16);
  return join(dirname(target), `.${stemOf(target)}.${tag}.partial`);
}

/** Deletes the partial files that killed processes left for `target`. `own` and those of a journal stay. It never rejects. */
export async function removeAbandoned(target: string, own: string): Promise<void> {
  const [folder, wanted] = [dirname(target), stemOf(target)];
  for (const [name, stem, owner, pid] of await partialsIn(folder)) {
    try {
      const path = join(folder, name);
      if (stem === wanted && path !== own && (await isAbandoned(path, owner, Number(pid)))) await rm(path);
    } catch {
      // It is gone already, or is another user's.
    }
  }
}

function partialsIn(folder: string): Promise<RegExpExecArray[]> {
  const list = async (): Promise<RegExpExecArray[]> => {
    const start = performance.now();
    const names = await readdir(folder).catch(() => []);
    setTimeout(() => listings.delete(folder), LISTING_REUSE * (performance.now() - start)).unref();
    return names.map((name) => UNJOURNALLED.exec(name)).filter((match) => match !== null);
  };
  if (!listings.has(folder)) listings.set(folder, list());
  return listings.get(folder)!;
}

async function isAbandoned(path: string, owner: string, pid: number): Promise<boolean> {
  const idleMs = async (): Promise<number> => Date.now() - (await stat(path)).mtimeMs;
  if (owner !== (await thisMachine())) return (await idleMs()) > ABANDONED_MS;
  // A container that is started again gets the same process id.
  if (pid === process.pid) return (await idleMs()) > process.uptime() * 1000;
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === "ESRCH";
  }
}
