import type Policy from "http-cache-semantics";
import { crypto } from "../../support/digest.js";
import type { Awaitable } from "../../support/thenable.js";
import { onFirstUse } from "../libraries.js";
import type { WebOptions } from "../options.js";
import { keepHeaders, type HeaderMap, type Hop } from "../request.js";
import { CacheFolder } from "./cache-folder.js";
import type { Answer } from "./receiver.js";

/** A stored answer. */
export interface Entry extends Answer {
  readonly storedAt: number;
  /** A hash of the cookies that it was asked for with. Under any others it must be checked with the server. */
  readonly cookies: string | undefined;
}

/** One GET's use of the cache. */
export interface CacheRequest {
  /** Without the client's cookies. */
  readonly hop: Hop;
  readonly cookies: () => string | undefined;
  readonly accepts: (entry: Entry) => boolean;
  /** Whether an answer is neither to be used from the cache nor to change it. */
  readonly ignores: (answer: Answer) => Awaitable<boolean>;
  readonly send: (hop: Hop) => Promise<Answer>;
}

const cachePolicy = onFirstUse<typeof Policy>("http-cache-semantics");

const STORED_STATUSES = new Set([200, 203, 204, 301, 302, 303, 307, 308, 404, 410]);
const SAFE_METHODS = new Set(["GET", "HEAD", "OPTIONS", "TRACE"]);
const DEFAULT_MAX_BYTES = 1024 ** 3;
const FOR_EVER = { "cache-control": `max-age=${2 ** 31}` };

const isDirective = (name: string): boolean => name === "cache-control" || name === "pragma";
const hash = (value: unknown): string => crypto().hash("sha256", JSON.stringify(value));

/**
 * A private cache by RFC 9111, which guesses no lifetimes. An entry is found by hashes of the URL and of the request's
 * headers apart from cookies, so one API key's response is never another's, and neither is stored.
 */
export class Cache {
  private readonly folder: CacheFolder<Omit<Entry, "body">>;
  private readonly maxAgeMs: number | undefined;
  /** GETs that are with the server. One is taken out if its URL is changed meanwhile, and is then not stored. */
  private readonly pending = new Set<CacheRequest>();

  constructor(option: NonNullable<WebOptions["cache"]>) {
    const { dir, maxAgeMs, maxBytes = DEFAULT_MAX_BYTES } = typeof option === "string" ? { dir: option } : option;
    this.folder = CacheFolder.at(dir, maxBytes);
    this.maxAgeMs = maxAgeMs;
  }

  /** A request for a part, or with conditions of its own, wants the server's answer to that. */
  static serves({ method, headers }: Hop): boolean {
    return method === "GET" && !Object.keys(headers).some((name) => name === "range" || name.startsWith("if-"));
  }

  async answer(request: CacheRequest): Promise<Answer> {
    const { hop } = request;
    const headers = keepHeaders(hop.headers, (name) => !isDirective(name) && name !== "cookie");
    const key = { group: hash(hop.url.href), variant: hash(Object.entries(headers).sort()) };
    const stored = await this.folder.read(key);
    const entry = stored && request.accepts(stored) && !(await request.ignores(stored)) ? stored : undefined;
    const cookies = hash(request.cookies() ?? "");
    if (entry?.cookies === cookies && this.isFresh(entry, hop)) return { ...entry, cached: true };

    this.pending.add(request);
    try {
      const sent = await request.send(entry ? { ...hop, headers: { ...conditionsOf(entry), ...hop.headers } } : hop);
      const answer = entry && sent.status === 304 ? refreshed(entry, sent) : sent;
      if (await request.ignores(answer)) return answer;
      // An answer that changed the cookies could not do so again from here, so the server is asked each time.
      const keptCookies = hash(request.cookies() ?? "") === cookies ? cookies : undefined;
      const kept = keepHeaders(answer.headers, (name) => name !== "set-cookie");
      const next = { ...answer, headers: kept, storedAt: Date.now(), cookies: keptCookies };
      const isStorable = STORED_STATUSES.has(next.status) && this.policyOf(next, hop).storable();
      if (isStorable) await this.folder.write(key, next);
      const isOutdated = isStorable ? !this.pending.has(request) : stored !== undefined && next.status < 400;
      if (isOutdated) await this.folder.remove(key.group);
      return answer;
    } finally {
      this.pending.delete(request);
    }
  }

  /** Forgets what a request may have changed. With no `answer`, it may have reached the server all the same. */
  async invalidate({ method, url }: Hop, answer: Answer | undefined): Promise<void> {
    if (SAFE_METHODS.has(method) || (answer && answer.status >= 400)) return;
    const named = [answer?.headers.location, answer?.headers["content-location"]];
    for (const target of new Set(["", ...named])) {
      const changed = target === undefined ? null : URL.parse(target.replace(/#.*/s, ""), url.href);
      if (changed?.origin !== url.origin) continue;
      for (const request of this.pending) if (request.hop.url.href === changed.href) this.pending.delete(request);
      await this.folder.remove(hash(changed.href));
    }
  }

  private isFresh(entry: Entry, hop: Hop): boolean {
    if (Date.now() - entry.storedAt >= (this.maxAgeMs ?? Infinity)) return false;
    return this.policyOf(entry, hop).satisfiesWithoutRevalidation(directivesOf(hop));
  }

  private policyOf({ status, headers, storedAt }: Entry, hop: Hop): Policy {
    const CachePolicy = cachePolicy();
    const stated = { ...headers, "cache-control": headers["cache-control"]?.toLowerCase() };
    const response = { status, headers: this.maxAgeMs === undefined ? stated : FOR_EVER };
    const policy = new CachePolicy(directivesOf(hop), response, { shared: false, cacheHeuristic: 0 });
    return CachePolicy.fromObject({ ...policy.toObject(), t: storedAt });
  }
}

/** The other headers are part of an entry's key, so whatever `Vary` names is equal already. */
function directivesOf({ headers }: Hop): Policy.Request {
  return { headers: { "cache-control": headers["cache-control"]?.toLowerCase(), pragma: headers.pragma } };
}

/** The headers that ask a server whether the entry still holds. */
function conditionsOf({ headers }: Entry): HeaderMap {
  return {
    ...(headers.etag && { "if-none-match": headers.etag }),
    ...(headers["last-modified"] && { "if-modified-since": headers["last-modified"] }),
  };
}

/** A 304's headers replace the stored ones, apart from those that describe the body. */
function refreshed(entry: Entry, { headers }: Answer): Answer {
  const old = keepHeaders(entry.headers, (name) => name !== "age");
  const news = keepHeaders(headers, (name) => !name.startsWith("content-"));
  return { ...entry, headers: { ...old, ...news }, cached: true };
}
