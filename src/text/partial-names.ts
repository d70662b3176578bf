import { readdir, readlink, rm, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { basename, dirname, join } from "node:path";
import { crypto } from "../support/digest.js";
import { systemCode } from "./file-error.js";

/** The name of a partial file that no journal owns: its target's stem, a machine, a process id, and a random part. */
const UNJOURNALLED = /^\.(.*)\.([\da-f]{8})-(\d+)-[\da-f]{8}\.partial$/s;
/** Nothing says whether a process on another machine is alive, except that its file has not changed for this long. */
const ABANDONED_MS = 7 * 86_400_000;
/** A listing is reused for this many times as long as it took, so that many targets do not each list a large folder. */
const LISTING_REUSE = 50;

/** The unjournalled partial files of a folder, by stem. */
type Listing = Map<string, RegExpExecArray[]>;

const listings = new Map<string, Promise<Listing>>();
let machine: Promise<string> | undefined;

const hashOf = (text: string, length: number): string =>
  crypto().createHash("sha256").update(text).digest("hex").slice(0, length);

/** Short enough to leave room for the rest of the name. */
const shortened = (name: string): string => [...name].slice(0, 48).join("");

/** Tells one target from another, even if their names begin alike. */
function stemOf(target: string): string {
  const name = basename(target);
  return shortened(name) === name ? name : `${shortened(name)}~${hashOf(name, 8)}`;
}

/** The same for processes that share process ids. Containers may share a host name, so the PID namespace counts too. */
function thisMachine(): Promise<string> {
  return (machine ??= readlink("/proc/self/ns/pid")
    .catch(() => "")
    .then((namespace) => hashOf(`${hostname()} ${namespace}`, 8)));
}

/** Where the rows for `target` go until they are complete. Under a journal that is the same on every resume. */
export async function partialPath(target: string, journalId: string | undefined): Promise<string> {
  const name =
    journalId === undefined
      ? `${stemOf(target)}.${await thisMachine()}-${process.pid}-${crypto().randomUUID().slice(0, 8)}`
      : `${shortened(basename(target))}.${hashOf(`${journalId}/${basename(target)}`, 16)}`;
  return join(dirname(target), `.${name}.partial`);
}

/** Deletes the partial files that killed processes left for `target`. `own` and those of a journal stay. It never rejects. */
export async function removeAbandoned(target: string, own: string): Promise<void> {
  const folder = dirname(target);
  for (const [name, , owner, pid] of (await partialsIn(folder)).get(stemOf(target)) ?? []) {
    try {
      const path = join(folder, name);
      if (path !== own && (await isAbandoned(path, owner, Number(pid)))) await rm(path);
    } catch {
      // It is gone already, or is another user's.
    }
  }
}

function partialsIn(folder: string): Promise<Listing> {
  const list = async (): Promise<Listing> => {
    const start = performance.now();
    const listing: Listing = new Map();
    for (const name of await readdir(folder).catch(() => [])) {
      const match = UNJOURNALLED.exec(name);
      if (match) listing.set(match[1], [...(listing.get(match[1]) ?? []), match]);
    }
    setTimeout(() => listings.delete(folder), LISTING_REUSE * (performance.now() - start)).unref();
    return listing;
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
