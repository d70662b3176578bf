import { FlowError, type ResourceContext } from "../index.js";
import type { Awaitable } from "../support/thenable.js";
import { decodeBody, type Decoded } from "./charset.js";
import { WebError } from "./errors.js";
import { Cookies } from "./http/cookies.js";
import { Exchange } from "./http/exchange.js";
import { Guard, type Provenance } from "./http/guard.js";
import { Caller } from "./http/caller.js";
import { Hosts } from "./http/hosts.js";
import type { Answer, BodyPolicy } from "./http/receiver.js";
import { retrySettings } from "./http/retry.js";
import { Login, type Pass } from "./login.js";
import type { WebOptions } from "./options.js";
import { firstHop, harmless, lowerCased, nextHop, type HeaderMap, type WebRequest } from "./request.js";
import { isText, mediaType, type WebResponse } from "./responses.js";
import { robotRules, type RobotRules } from "./robots.js";
import { Scope } from "./scope.js";
import { canonicalHref, parseHttpUrl } from "./url.js";

/** What kind of thing is being fetched. */
export interface Purpose extends Partial<BodyPolicy> {
  readonly accept: string;
  readonly provenance: Provenance;
  /** For a site's own files about itself: redirects are followed wherever they go, and nothing is disallowed. */
  readonly unbound?: boolean;
  /** Leaves out those of the client's headers that may be credentials. */
  readonly anonymous?: boolean;
}

/** The last answer of a chain of redirects. */
export class Fetched {
  readonly response: WebResponse;
  private decoded: Decoded | undefined;

  constructor(
    /** That of the first request. */
    readonly method: string,
    url: URL,
    readonly answer: Answer,
    redirects: string[],
    target: URL | undefined,
  ) {
    const { status, headers, cached } = answer;
    const ok = status >= 200 && status < 300;
    const type = mediaType(headers["content-type"]);
    const location = target && canonicalHref(target);
    this.response = { url: canonicalHref(url), status, ok, headers, type, redirects, location, cached };
  }

  decode(): Decoded {
    return (this.decoded ??= decodeBody(this.answer.body, this.answer.headers["content-type"]));
  }
}

interface KnownRules {
  readonly rules: Awaitable<RobotRules>;
  readonly expires: number;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const DEFAULT_HEADERS = { "user-agent": "millrace", "accept-encoding": "gzip, deflate, br" };
const DEFAULT_MAX_REDIRECTS = 10;
const DEFAULT_MAX_BYTES = 32 * 1024 * 1024;
const MAX_ROBOTS_FILES = 10_000;
/** RFC 9309, section 2.4. */
const ROBOTS_LIFE_MS = 24 * 3_600_000;

const wantsAll = (): boolean => true;
let limitChecks = 0;
const hostsOfClient = new WeakMap<object, Map<string, Hosts>>();

/** What one client keeps for one run in one thread: connections, cookies, and each origin's robots.txt. */
export class Session {
  readonly guard: Guard;
  readonly scope: Scope;
  readonly login: Login | undefined;
  private readonly exchange: Exchange;
  private readonly headers: HeaderMap;
  private readonly robots = new Map<string, KnownRules>();
  /** Ends the requests that belong to no single step. */
  private readonly closing = new AbortController();

  private constructor(
    readonly options: WebOptions,
    hosts: Hosts,
    input: () => unknown,
    readonly cookies: Cookies | undefined,
    logIn: (caller: Caller) => Promise<unknown>,
  ) {
    const { scope, headers } = options;
    this.guard = new Guard(options, input);
    this.exchange = new Exchange(options, hosts, this.guard, cookies);
    this.headers = { ...DEFAULT_HEADERS, ...lowerCased(headers) };
    this.scope = new Scope(scope);
    this.login =
      options.login &&
      new Login({
        logIn,
        isLoggedOut: (fetched) => this.isLoggedOut(fetched),
        get: (url, caller) => this.follow(url, { accept: "*/*", provenance: "link", wants: isText }, caller),
        retryDelayMs: retrySettings(options).delayMs,
        saved: cookies!.saved,
      });
  }

  /** Runs of one `client` share each host's limits, if they give the limits the same values. */
  static async open(
    client: object,
    options: WebOptions,
    run: Pick<ResourceContext, "params" | "saved">,
    logIn: (caller: Caller) => Promise<unknown>,
  ): Promise<Session> {
    if (options.rate || options.concurrency) refuseOnWorker(run);
    const variants = hostsOfClient.get(client) ?? new Map<string, Hosts>();
    const variant = `${options.concurrency} ${options.rate?.count} ${options.rate?.perMs}`;
    const hosts = variants.get(variant) ?? new Hosts(options);
    hostsOfClient.set(client, variants.set(variant, hosts));
    const jar = options.cookies ?? options.login !== undefined;
    const cookies = jar ? await Cookies.open(jar, run.saved) : undefined;
    return new Session(options, hosts, run.params, cookies, logIn);
  }

  fetch(request: WebRequest, purpose: Purpose, caller: Caller): Promise<Fetched> {
    if (caller.isLogin) return this.follow(request, { ...purpose, unbound: true }, caller);
    if (!this.login) return this.follow(request, purpose, caller);
    return this.login.fetch((pass) => this.follow(request, purpose, caller, pass), caller);
  }

  /** Fetched once for all the flows that ask, so the cancelling of one does not end the request. */
  robotRules({ origin }: URL, provenance: Provenance, caller: Caller): Awaitable<RobotRules> {
    const { robots } = this;
    let known = robots.get(origin);
    if (!known || known.expires < Date.now()) {
      if (robots.size >= MAX_ROBOTS_FILES) robots.delete(robots.keys().next().value!);
      const shared = new Caller(this.closing.signal);
      const fetching = this.fetchRobotRules(new URL("/robots.txt", origin), provenance, shared);
      const expires = Date.now() + ROBOTS_LIFE_MS;
      robots.set(origin, (known = { rules: fetching, expires }));
      void fetching
        .then(
          (rules) => robots.has(origin) && robots.set(origin, { rules, expires }),
          () => robots.delete(origin),
        )
        .finally(() => shared.close());
    }
    return "then" in known.rules ? caller.waitFor(known.rules) : known.rules;
  }

  close(): Promise<void> {
    const closed = this.exchange.close();
    this.closing.abort();
    return closed;
  }

  /** Makes a request, and follows its redirects. */
  private async follow(request: WebRequest, purpose: Purpose, caller: Caller, pass?: Pass): Promise<Fetched> {
    const { options } = this;
    const { unbound = false, wants = wantsAll, streams, maxBytes = options.maxBytes ?? DEFAULT_MAX_BYTES } = purpose;
    const maxRedirects = (unbound ? undefined : options.maxRedirects) ?? DEFAULT_MAX_REDIRECTS;
    const mayAskForLogin = this.login && !purpose.anonymous ? this.mayAskForLogin : undefined;
    const redirects: string[] = [];
    let { provenance } = purpose;
    const headers = { accept: purpose.accept, ...(purpose.anonymous ? harmless(this.headers) : this.headers) };
    let hop = this.scope.authorized(firstHop(request, headers));
    if (!this.scope.has(hop.url)) {
      if (!unbound) throw new WebError("OUT_OF_SCOPE", hop.url, "outside the scope");
      hop = firstHop(request, harmless(headers));
    }
    const { method } = hop;
    const obeysRobots = options.robots === true && !unbound;
    let rules = obeysRobots ? await this.robotRules(hop.url, provenance, caller) : undefined;
    if (rules?.allows(hop.url) === false) throw new WebError("DISALLOWED", hop.url, "robots.txt disallows it");

    for (;;) {
      const spacingMs = rules?.spacingMs ?? 0;
      const terms = { wants, streams, maxBytes, caller, provenance, spacingMs, pass, mayAskForLogin };
      const answer = await this.exchange.answer(hop, terms);
      const target = targetOf(answer, hop.url);
      let next = target && maxRedirects > 0 ? nextHop(hop, answer.status, target) : undefined;
      if (next && !unbound && !this.scope.has(next.url)) next = undefined;
      if (answer.public) provenance = "public";
      if (next && obeysRobots) rules = await this.robotRules(next.url, provenance, caller);
      if (!next || rules?.allows(next.url) === false) return new Fetched(method, hop.url, answer, redirects, target);
      if (redirects.push(canonicalHref(hop.url)) > maxRedirects) {
        throw new WebError("TOO_MANY_REDIRECTS", redirects[0], `more than ${maxRedirects} redirects`);
      }
      hop = this.scope.authorized(next);
    }
  }

  private readonly mayAskForLogin = (answer: Answer, url: URL): Awaitable<boolean> =>
    REDIRECTS.has(answer.status) || this.isLoggedOut(new Fetched("GET", url, answer, [], undefined));

  /** A file that arrived, such as an image, is no request to log in. A stream that will not be read is closed. */
  private async isLoggedOut(fetched: Fetched): Promise<boolean> {
    const { response, answer } = fetched;
    if (response.ok && !isText(response.type)) return false;
    let isRefused = true;
    try {
      return (isRefused = await this.options.loggedOut!({ ...response, text: fetched.decode().text }));
    } finally {
      if (isRefused) answer.stream?.close();
    }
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
      const fetched = await this.follow(url, purpose, caller);
      return robotRules(url, { ...fetched.answer, text: fetched.decode().text }, agent);
    } catch (error) {
      if (!(error instanceof WebError) || error.code !== "TOO_MANY_REDIRECTS") throw error;
      return robotRules(url, { status: 404, text: "", public: false }, agent);
    }
  }
}

/** Each worker would keep the limits by itself, so a host would get several times what was stated. */
function refuseOnWorker(run: Pick<ResourceContext, "saved">): void {
  try {
    // A worker has no saved state, and says so.
    run.saved(`host limits ${limitChecks++}`);
  } catch {
    const remedy = "Offload only the parsing, or give the step a limiter in place of the client's limits";
    throw new FlowError("INVALID_FLOW", `a webClient's rate and concurrency cannot hold across workers. ${remedy}`);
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
