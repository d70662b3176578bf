import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ioError } from "../../text/file-error.js";
import { crypto } from "../../support/digest.js";
import { keepHeaders, type HeaderMap, type Hop } from "../request.js";
import { parseDate } from "./retry.js";
import type { Reply } from "./receiver.js";

/** A reply, and what is known of where it came from. */
export interface Answer extends Reply {
  readonly public: boolean;
  readonly cached: boolean;
}

/** A stored answer. */
export interface Entry extends Answer {
  readonly storedAt: number;
}

const STORED_STATUSES = new Set([200, 203, 204, 301, 302, 303, 307, 308, 404, 410]);
const TEMPORARY_REDIRECTS = new Set([302, 303, 307]);
/** For a response that says nothing of its age, and offers no way to ask whether it has changed. */
const DEFAULT_MAX_AGE_MS = 3_600_000;

/**
 * Responses on disk, one to a file: a line of JSON, then the body. A file is named by a hash of the URL and all request
 * headers, so that one user's response is never another's, and neither is stored.
 */
export class Cache {
  constructor(
    private readonly dir: string,
    private readonly maxAgeMs: number | undefined,
  ) {}

  /** A file that is missing or damaged is a miss. */
  async read(hop: Hop): Promise<Entry | undefined> {
    try {
      const file = await readFile(this.pathOf(hop));
      const start = file.indexOf("\n") + 1;
      const { size, ...entry } = JSON.parse(file.toString("utf8", 0, start)) as Entry & { size: number | undefined };
      if (file.length !== start + (size ?? 0) || !entry.headers) return undefined;
      return { ...entry, body: size === undefined ? undefined : file.subarray(start), cached: true };
    } catch {
      return undefined;
    }
  }

  async write(hop: Hop, { body, ...answer }: Answer): Promise<void> {
    const forbidden = this.maxAgeMs === undefined && /\bno-store\b/i.test(answer.headers["cache-control"] ?? "");
    if (forbidden || !STORED_STATUSES.has(answer.status)) return;
    const headers = keepHeaders(answer.headers, (name) => name !== "set-cookie");
    const line = `${JSON.stringify({ ...answer, headers, storedAt: Date.now(), size: body?.length })}\n`;
    const path = this.pathOf(hop);
    const partial = `${path}.${crypto().randomUUID()}`;
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(partial, [line, body ?? ""], { mode: 0o600 });
      await rename(partial, path);
    } catch (error) {
      await rm(partial, { force: true }).catch(() => {});
      throw ioError("WRITE_FAILED", this.dir, error);
    }
  }

  isFresh(entry: Entry): boolean {
    return Date.now() - entry.storedAt < (this.maxAgeMs ?? lifetimeOf(entry));
  }

  private pathOf({ url, headers }: Hop): string {
    const name = crypto().hash("sha256", JSON.stringify([url.href, Object.entries(headers).sort()]));
    return join(this.dir, name.slice(0, 2), name.slice(2));
  }
}

/** The headers that ask a server whether the entry still holds. */
export function conditionsOf({ headers }: Entry): HeaderMap {
  return {
    ...(headers.etag && { "if-none-match": headers.etag }),
    ...(headers["last-modified"] && { "if-modified-since": headers["last-modified"] }),
  };
}

function lifetimeOf({ status, headers, storedAt }: Entry): number {
  const control = headers["cache-control"] ?? "";
  if (/\bno-cache\b/i.test(control)) return 0;
  const maxAge = /\bmax-age="?(\d+)/i.exec(control);
  if (maxAge) return (Number(maxAge[1]) - (Number(headers.age) || 0)) * 1000;
  if (headers.expires) return parseDate(headers.expires) - (parseDate(headers.date) || storedAt);
  return headers.etag || headers["last-modified"] || TEMPORARY_REDIRECTS.has(status) ? 0 : DEFAULT_MAX_AGE_MS;
}
