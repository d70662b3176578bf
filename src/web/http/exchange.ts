import type { Awaitable } from "../../support/thenable.js";
import { LONGEST_DELAY_MS } from "../../components/arguments.js";
import { backoff } from "../../support/backoff.js";
import { FlowError } from "../../errors/flow-error.js";
import { redact } from "../errors.js";
import type { Pass, Turn } from "../login.js";
import type { WebOptions } from "../options.js";
import type { Hop } from "../request.js";
import { mediaType } from "../responses.js";
import { Cache, type Entry } from "./cache.js";
import type { Caller } from "./caller.js";
import type { Cookies } from "./cookies.js";
import type { Guard, Provenance } from "./guard.js";
import type { Hosts } from "./hosts.js";
import { mayRetryError, mayRetryStatus, requestedPause, retrySettings, toWebError } from "./retry.js";
import type { Answer, BodyPolicy } from "./receiver.js";
import { Transport } from "./transport.js";

/** How one hop is to be made. */
export interface Terms extends BodyPolicy {
  readonly caller: Caller;
  readonly provenance: Provenance;
  /** The least time since the last request to the host. */
  readonly spacingMs: number;
  readonly pass: Pass | undefined;
  /** Whether an answer may be about the session and not the URL, and so must stay out of the cache. */
  readonly mayAskForLogin: ((answer: Answer, url: URL) => Awaitable<boolean>) | undefined;
}

/** Gets the answer of one URL: from the cache, or from the host, in its turn and as often as it takes. */
export class Exchange {
  private readonly retry: ReturnType<typeof retrySettings>;
  private readonly transport: Transport;
  private readonly cache: Cache | undefined;

  constructor(
    options: WebOptions,
    private readonly hosts: Hosts,
    private readonly guard: Guard,
    private readonly cookies: Cookies | undefined,
  ) {
    this.retry = retrySettings(options);
    this.transport = new Transport(options, guard.lookup);
    this.cache = options.cache ? new Cache(options.cache) : undefined;
  }

  answer(hop: Hop, terms: Terms): Promise<Answer> {
    return this.cache ? this.throughCache(this.cache, hop, terms) : this.persist(hop, terms);
  }

  private async throughCache(cache: Cache, hop: Hop, terms: Terms): Promise<Answer> {
    const send = (sent: Hop): Promise<Answer> => this.persist(sent, terms);
    let answer: Answer | undefined;
    if (terms.streams || terms.caller.isLogin || !Cache.serves(hop)) {
      try {
        return (answer = await send(hop));
      } finally {
        await cache.invalidate(hop, answer);
      }
    }
    const cookies = (): string | undefined => this.withCookies(hop).headers.cookie;
    const ignores = (found: Answer): Awaitable<boolean> => terms.mayAskForLogin?.(found, hop.url) ?? false;
    answer = await cache.answer({ hop, cookies, accepts: (entry) => satisfies(entry, terms), ignores, send });
    if (answer.cached && !answer.public) await this.check(hop, terms);
    return answer;
  }

  close(): Promise<void> {
    return this.transport.close();
  }

  private async persist(hop: Hop, terms: Terms): Promise<Answer> {
    const { attempts, delayMs, maxRetryAfterMs } = this.retry;
    const { caller } = terms;
    for (let attempt = 1; ; attempt++) {
      let problem;
      try {
        const answer = await this.attempt(hop, terms);
        const isFinal = !mayRetryStatus(hop.method, answer) || requestedPause(answer) > maxRetryAfterMs;
        if (isFinal || attempt >= attempts) return answer;
        problem = `${redact(hop.url)}: answered ${answer.status}`;
      } catch (thrown) {
        caller.signal?.throwIfAborted();
        // A login has failed, and the run is to stop.
        if (thrown instanceof FlowError) throw thrown;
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
    const verdict = this.check(hop, terms);
    const isPublic = typeof verdict === "boolean" ? verdict : await verdict;
    const turn: Turn = (withdrawals) => this.hosts.turn(url.host, terms.spacingMs, caller, withdrawals);
    const permit = (await (terms.pass ? terms.pass.admit(turn) : turn()))!;
    let stream;
    try {
      const sent = this.transport.send(this.withCookies(hop), terms, caller);
      permit.start();
      const reply = await sent;
      ({ stream } = reply);
      this.cookies?.takeFrom(reply, url);
      const pauseMs = requestedPause(reply);
      // Before the permit goes back, or the next in line would slip through.
      if (pauseMs > 0 && pauseMs <= this.retry.maxRetryAfterMs) {
        this.hosts.pause(url.host, pauseMs);
        caller.log.warn(`${url.host} answered ${reply.status}, and is paused for ${Math.ceil(pauseMs / 1000)} s`);
      }
      return {
        status: reply.status,
        headers: reply.headers,
        body: reply.body,
        stream,
        public: isPublic,
        cached: false,
      };
    } finally {
      if (stream) void stream.ended.then(() => permit.release());
      else permit.release();
    }
  }

  private check({ url }: Hop, { provenance, caller }: Terms): Awaitable<boolean> {
    const verdict = this.guard.check(url, provenance, this.transport.isProxied(url));
    return typeof verdict === "boolean" ? verdict : caller.waitFor(verdict);
  }

  private withCookies(hop: Hop): Hop {
    return this.cookies?.addTo(hop) ?? hop;
  }
}

/** An entry may have been stored by a client that wanted less of the body, or allowed more. */
function satisfies({ body, headers }: Entry, { wants, maxBytes }: BodyPolicy): boolean {
  return !wants(mediaType(headers["content-type"])) || (body !== undefined && body.length <= maxBytes);
}
