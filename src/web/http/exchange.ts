import type { Awaitable } from "../../support/thenable.js";
import { LONGEST_DELAY_MS } from "../../components/arguments.js";
import { redact } from "../errors.js";
import type { WebOptions } from "../options.js";
import { keepHeaders, type Hop } from "../request.js";
import { mediaType } from "../responses.js";
import { Cache, conditionsOf, type Answer, type Entry } from "./cache.js";
import type { Caller } from "./caller.js";
import type { Cookies } from "./cookies.js";
import type { Guard, Provenance } from "./guard.js";
import type { Hosts } from "./hosts.js";
import { backoff, mayRetryError, mayRetryStatus, requestedPause, toWebError } from "./retry.js";
import type { Appetite } from "./receiver.js";
import { Transport } from "./transport.js";

/** How one hop is to be made. */
export interface Terms extends Appetite {
  readonly caller: Caller;
  readonly provenance: Provenance;
  /** The least time since the last request to the host. */
  readonly spacingMs: number;
}

/** Gets the answer of one URL: from the cache, or from the host, in its turn and as often as it takes. */
export class Exchange {
  private readonly transport: Transport;
  private readonly cache: Cache | undefined;

  constructor(
    private readonly options: WebOptions,
    private readonly hosts: Hosts,
    private readonly guard: Guard,
    private readonly cookies: Cookies | undefined,
  ) {
    const { cache } = options;
    this.transport = new Transport(options, guard.lookup);
    if (cache)
      this.cache = typeof cache === "string" ? new Cache(cache, undefined) : new Cache(cache.dir, cache.maxAgeMs);
  }

  answer(hop: Hop, terms: Terms): Promise<Answer> {
    return this.cache && hop.method === "GET" ? this.throughCache(this.cache, hop, terms) : this.persist(hop, terms);
  }

  private async throughCache(cache: Cache, hop: Hop, terms: Terms): Promise<Answer> {
    const key = this.withCookies(hop);
    const stored = await cache.read(key);
    const entry = stored && satisfies(stored, terms) ? stored : undefined;
    if (entry && cache.isFresh(entry)) {
      if (!entry.public) await this.check(hop, terms);
      return entry;
    }
    let answer = await this.persist(
      entry ? { ...hop, headers: { ...conditionsOf(entry), ...hop.headers } } : hop,
      terms,
    );
    if (entry && answer.status === 304) {
      const news = keepHeaders(answer.headers, (name) => !name.startsWith("content-"));
      answer = { ...entry, headers: { ...entry.headers, ...news } };
    }
    // An answer that changed the cookies is not stored, since it could not do so again from there.
    if (this.withCookies(hop).headers.cookie === key.headers.cookie) await cache.write(key, answer);
    return answer;
  }

  close(): Promise<void> {
    return this.transport.close();
  }

  private async persist(hop: Hop, terms: Terms): Promise<Answer> {
    const { attempts = 3, delayMs = 250 } = this.options.retry ?? {};
    const { caller } = terms;
    for (let attempt = 1; ; attempt++) {
      let problem;
      try {
        const answer = await this.attempt(hop, terms);
        const isFinal = !mayRetryStatus(hop.method, answer) || requestedPause(answer) > this.longestPauseMs;
        if (isFinal || attempt >= attempts) return answer;
        problem = `${redact(hop.url)}: answered ${answer.status}`;
      } catch (thrown) {
        caller.signal?.throwIfAborted();
        const error = toWebError(thrown, hop.url);
        if (attempt >= attempts || !mayRetryError(hop.method, thrown)) throw error;
        problem = error.message;
      }
      caller.log.debug(`${problem}; trying again`);
      await caller.sleep(Math.min(backoff(delayMs, attempt), LONGEST_DELAY_MS));
    }
  }

  private async attempt(hop: Hop, terms: Terms): Promise<Answer> {
    const { url } = hop;
    const { caller } = terms;
    const isPublic = await this.check(hop, terms);
    const permit = await this.hosts.turn(url.host, terms.spacingMs, caller);
    try {
      const sent = this.transport.send(this.withCookies(hop), terms, caller);
      permit.start();
      const reply = await sent;
      this.cookies?.takeFrom(reply, url);
      const pauseMs = requestedPause(reply);
      // Before the permit goes back, or the next in line would slip through.
      if (pauseMs > 0 && pauseMs <= this.longestPauseMs) {
        this.hosts.pause(url.host, pauseMs);
        caller.log.warn(`${url.host} answered ${reply.status}, and is paused for ${Math.ceil(pauseMs / 1000)} s`);
      }
      return { status: reply.status, headers: reply.headers, body: reply.body, public: isPublic, cached: false };
    } finally {
      permit.release();
    }
  }

  private check({ url }: Hop, { provenance, caller }: Terms): Awaitable<boolean> {
    const verdict = this.guard.check(url, provenance, this.transport.isProxied(url));
    return typeof verdict === "boolean" ? verdict : caller.waitFor(verdict);
  }

  private withCookies(hop: Hop): Hop {
    return this.cookies?.addTo(hop) ?? hop;
  }

  private get longestPauseMs(): number {
    return this.options.retry?.maxRetryAfterMs ?? 600_000;
  }
}

/** An entry may have been stored by a client that wanted less of the body, or allowed more. */
function satisfies({ body, headers }: Entry, { wants, maxBytes }: Appetite): boolean {
  return !wants(mediaType(headers["content-type"])) || (body !== undefined && body.length <= maxBytes);
}
