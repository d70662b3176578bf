import type { ResourceContext } from "../index.js";
import { decodeBody } from "./charset.js";
import { WebError } from "./errors.js";
import type { Answer } from "./http/cache.js";
import { Cookies } from "./http/cookies.js";
import { Exchange } from "./http/exchange.js";
import { Guard, type Provenance } from "./http/guard.js";
import { Caller } from "./http/caller.js";
import { Hosts } from "./http/hosts.js";
import type { Appetite } from "./http/receiver.js";
import type { WebOptions } from "./options.js";
import { firstHop, harmless, lowerCased, nextHop, type HeaderMap, type Hop, type WebRequest } from "./request.js";
import { mediaType, type WebResponse } from "./responses.js";
import { robotRules, type RobotRules } from "./robots.js";
import { Scope } from "./scope.js";
import { canonicalHref, parseHttpUrl } from "./url.js";

/** What kind of thing is being fetched. */
export interface Purpose extends Partial<Appetite> {
  readonly accept: string;
  readonly provenance: Provenance;
  /** For a site's own files about itself: redirects are followed wherever they go, and nothing is disallowed. */
  readonly unbound?: boolean;
  /** Leaves out those of the client's headers that may be credentials. */
  readonly anonymous?: boolean;
}

/** The last answer of a chain of redirects. */
export interface Fetched {
  readonly response: WebResponse;
  readonly answer: Answer;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const DEFAULT_HEADERS = { "user-agent": "millrace", "accept-encoding": "gzip, deflate, br" };
const DEFAULT_MAX_REDIRECTS = 10;
const DEFAULT_MAX_BYTES = 32 * 1024 * 1024;
const MAX_ROBOTS_FILES = 10_000;

const wantsAll = (): boolean => true;
const hostsOfClient = new WeakMap<object, Map<string, Hosts>>();

/** What one client keeps for one run in one thread: connections, cookies, and each origin's robots.txt. */
export class Session {
  readonly guard: Guard;
  readonly scope: Scope;
  private readonly exchange: Exchange;
  private readonly headers: HeaderMap;
  private readonly robots = new Map<string, Promise<RobotRules>>();
  /** Ends the requests that belong to no single step. */
  private readonly closing = new AbortController();

  private constructor(
    readonly options: WebOptions,
    hosts: Hosts,
    input: () => unknown,
    cookies: Cookies | undefined,
  ) {
    const { scope, headers } = options;
    this.guard = new Guard(options, input);
    this.exchange = new Exchange(options, hosts, this.guard, cookies);
    this.headers = { ...DEFAULT_HEADERS, ...lowerCased(headers) };
    this.scope = new Scope(scope);
  }

  /** Runs of one `client` share each host's limits, if they give the limits the same values. */
  static async open(
    client: object,
    options: WebOptions,
    run: Pick<ResourceContext, "params" | "saved">,
  ): Promise<Session> {
    const variants = hostsOfClient.get(client) ?? new Map<string, Hosts>();
    const variant = `${options.concurrency} ${options.rate?.count} ${options.rate?.perMs}`;
    const hosts = variants.get(variant) ?? new Hosts(options);
    hostsOfClient.set(client, variants.set(variant, hosts));
    const cookies = options.cookies ? await Cookies.open(options.cookies, run.saved) : undefined;
    return new Session(options, hosts, run.params, cookies);
  }

  async fetch(request: WebRequest, purpose: Purpose, caller: Caller): Promise<Fetched> {
    const { options } = this;
    const { unbound = false, wants = wantsAll, maxBytes = options.maxBytes ?? DEFAULT_MAX_BYTES } = purpose;
    const maxRedirects = (unbound ? undefined : options.maxRedirects) ?? DEFAULT_MAX_REDIRECTS;
    const redirects: string[] = [];
    let { provenance } = purpose;
    const headers = { accept: purpose.accept, ...(purpose.anonymous ? harmless(this.headers) : this.headers) };
    let hop = this.scope.authorized(firstHop(request, headers));
    if (!unbound && !this.scope.has(hop.url)) throw new WebError("OUT_OF_SCOPE", hop.url, "outside the scope");
    const obeysRobots = options.robots === true && !unbound;
    let rules = obeysRobots ? await this.robotRules(hop.url, provenance, caller) : undefined;
    if (rules?.allows(hop.url) === false) throw new WebError("DISALLOWED", hop.url, "robots.txt disallows it");

    for (;;) {
      const spacingMs = rules?.spacingMs ?? 0;
      const answer = await this.exchange.answer(hop, { wants, maxBytes, caller, provenance, spacingMs });
      const target = targetOf(answer, hop.url);
      const next = target && maxRedirects > 0 ? nextHop(hop, answer.status, target) : undefined;
      if (!next || !(unbound || this.scope.has(next.url))) return fetched(hop, answer, redirects, target);
      if (answer.public) provenance = "public";
      if (obeysRobots) rules = await this.robotRules(next.url, provenance, caller);
      if (rules?.allows(next.url) === false) return fetched(hop, answer, redirects, target);
      if (redirects.push(canonicalHref(hop.url)) > maxRedirects) {
        throw new WebError("TOO_MANY_REDIRECTS", redirects[0], `more than ${maxRedirects} redirects`);
      }
      hop = this.scope.authorized(next);
    }
  }

  /** Fetched once for all the flows that ask, so the cancelling of one does not end the request. */
  robotRules({ origin }: URL, provenance: Provenance, caller: Caller): Promise<RobotRules> {
    let rules = this.robots.get(origin);
    if (!rules) {
      if (this.robots.size >= MAX_ROBOTS_FILES) this.robots.delete(this.robots.keys().next().value!);
      const shared = new Caller(this.closing.signal);
      this.robots.set(origin, (rules = this.fetchRobotRules(new URL("/robots.txt", origin), provenance, shared)));
      void rules.catch(() => this.robots.delete(origin)).finally(() => shared.close());
    }
    return caller.waitFor(rules);
  }

  close(): Promise<void> {
    const closed = this.exchange.close();
    this.closing.abort();
    return closed;
  }

  private async fetchRobotRules(url: URL, provenance: Provenance, caller: Caller): Promise<RobotRules> {
    // Anonymous because a redirect to another origin may be what leads here.
    const purpose = {
      accept: "text/plain, */*",
      provenance,
      unbound: true,
      anonymous: true,
      maxBytes: DEFAULT_MAX_BYTES,
    };
    const agent = this.headers["user-agent"];
    try {
      const { answer } = await this.fetch(url, purpose, caller);
      return await robotRules(url, { ...answer, text: decodeBody(answer.body, answer.headers["content-type"]) }, agent);
    } catch (error) {
      if (!(error instanceof WebError) || error.code !== "TOO_MANY_REDIRECTS") throw error;
      return robotRules(url, { status: 404, text: "", public: false }, agent);
    }
  }
}

function targetOf({ status, headers: { location } }: Answer, from: URL): URL | undefined {
  if (!REDIRECTS.has(status) || location === undefined) return undefined;
  // Servers put raw UTF-8 here, which arrives as one character for each byte.
  return parseHttpUrl(
    location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`),
    from,
  );
}

function fetched({ url }: Hop, answer: Answer, redirects: string[], target: URL | undefined): Fetched {
  const { status, headers, cached } = answer;
  const ok = status >= 200 && status < 300;
  const type = mediaType(headers["content-type"]);
  const location = target && canonicalHref(target);
  return { answer, response: { url: canonicalHref(url), status, ok, headers, type, redirects, location, cached } };
}
