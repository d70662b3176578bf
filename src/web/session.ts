import { isUtf8 } from "node:buffer";
import type * as Sniffer from "encoding-sniffer";
import { WebError } from "./errors.js";
import type { Answer } from "./http/cache.js";
import { Cookies } from "./http/cookies.js";
import { Exchange } from "./http/exchange.js";
import { Guard, type Provenance } from "./http/guard.js";
import { patiently, type Caller } from "./http/caller.js";
import { Hosts } from "./http/hosts.js";
import type { Appetite } from "./http/transport.js";
import type { WebOptions } from "./options.js";
import {
  basicAuthorization,
  firstHop,
  harmless,
  lowerCased,
  nextHop,
  type HeaderMap,
  type Hop,
  type WebRequest,
} from "./request.js";
import { isHtml, mediaType, type WebResponse } from "./responses.js";
import { robotRules, type RobotRules } from "./robots.js";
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

const hostsOfClient = new WeakMap<object, Map<string, Hosts>>();

/** What one client keeps for one run in one thread: connections, cookies, and each origin's robots.txt. */
export class Session {
  readonly guard: Guard;
  private readonly exchange: Exchange;
  private readonly headers: HeaderMap;
  /** The origins of `scope`, each with the authorization that its URL gave. */
  private readonly origins: Map<string, HeaderMap> | undefined;
  private readonly robots = new Map<string, Promise<RobotRules>>();
  /** Ends the requests that belong to no single step. */
  private readonly closing = new AbortController();

  private constructor(
    readonly options: WebOptions,
    hosts: Hosts,
    input: () => unknown,
    cookies: Cookies | undefined,
    private readonly sniffer: typeof Sniffer,
  ) {
    const { scope, headers } = options;
    this.guard = new Guard(options, input);
    this.exchange = new Exchange(options, hosts, this.guard, cookies, this.closing.signal);
    this.headers = { ...DEFAULT_HEADERS, ...lowerCased(headers) };
    if (scope !== undefined && typeof scope !== "function") {
      const urls = [scope].flat().map((url) => new URL(url));
      this.origins = new Map(urls.map((url) => [url.origin, basicAuthorization(url)]));
    }
    process.getBuiltinModule("node:events").setMaxListeners(0, this.closing.signal);
  }

  /** Runs of one `client` share each host's limits, if they give the limits the same values. */
  static async open(client: object, options: WebOptions, input: () => unknown): Promise<Session> {
    const variants = hostsOfClient.get(client) ?? new Map<string, Hosts>();
    const variant = `${options.concurrency} ${options.rate?.count} ${options.rate?.perMs}`;
    const hosts = variants.get(variant) ?? new Hosts(options);
    hostsOfClient.set(client, variants.set(variant, hosts));
    const cookies = options.cookies ? await Cookies.open(options.cookies === true ? {} : options.cookies) : undefined;
    return new Session(options, hosts, input, cookies, await import("encoding-sniffer"));
  }

  async fetch(request: WebRequest, purpose: Purpose, caller: Caller): Promise<Fetched> {
    const { options } = this;
    const { unbound = false, wants = () => true, maxBytes = options.maxBytes ?? DEFAULT_MAX_BYTES } = purpose;
    const maxRedirects = (unbound ? undefined : options.maxRedirects) ?? DEFAULT_MAX_REDIRECTS;
    const redirects: string[] = [];
    let { provenance } = purpose;
    const headers = { accept: purpose.accept, ...(purpose.anonymous ? harmless(this.headers) : this.headers) };
    let hop = this.authorized(firstHop(request, headers));
    if (!unbound && !this.isInScope(hop.url)) throw new WebError("OUT_OF_SCOPE", hop.url, "outside the scope");
    let rules = await this.rulesToObey(hop.url, provenance, unbound, caller);
    if (rules?.allows(hop.url) === false) throw new WebError("DISALLOWED", hop.url, "robots.txt disallows it");

    for (;;) {
      const spacingMs = rules?.spacingMs ?? 0;
      const answer = await this.exchange.answer(hop, { wants, maxBytes, caller, provenance, spacingMs });
      const target = targetOf(answer, hop.url);
      const next = target && maxRedirects > 0 ? nextHop(hop, answer.status, target) : undefined;
      if (!next || !(unbound || this.isInScope(next.url))) return fetched(hop, answer, redirects, target);
      if (answer.public) provenance = "public";
      rules = await this.rulesToObey(next.url, provenance, unbound, caller);
      if (rules?.allows(next.url) === false) return fetched(hop, answer, redirects, target);
      if (redirects.push(canonicalHref(hop.url)) > maxRedirects) {
        throw new WebError("TOO_MANY_REDIRECTS", redirects[0], `more than ${maxRedirects} redirects`);
      }
      hop = this.authorized(next);
    }
  }

  isInScope(url: URL | string): boolean {
    const { scope } = this.options;
    if (scope === undefined) return true;
    if (typeof scope === "function") return scope(new URL(url));
    // A string is a normalised link. Pages have many, so they are not parsed again.
    return this.origins!.has(typeof url === "string" ? url.slice(0, url.indexOf("/", "https://".length)) : url.origin);
  }

  /** The charset comes from the BOM, then the header, then `<meta>` or the XML declaration, then the bytes. */
  decode({ headers, body }: Pick<Answer, "headers" | "body">): string {
    if (!body) return "";
    const type = mediaType(headers["content-type"]);
    const stated = /;\s*charset\s*=\s*["']?([^\s"';,]+)/i.exec(headers["content-type"] ?? "")?.[1];
    const defaultEncoding = isUtf8(body) ? "utf-8" : "windows-1252";
    const isMarkup = type === "" || isHtml(type) || type.endsWith("xml");
    // A `<meta>` is only a quotation in other text, and cannot overrule the header: then only a BOM is looked for.
    const maxBytes = isMarkup && stated?.toLowerCase() !== "utf-8" ? 4096 : 3;
    return this.sniffer.decodeBuffer(body, { transportLayerEncodingLabel: stated, defaultEncoding, maxBytes });
  }

  /** Fetched once for all the flows that ask, so the cancelling of one does not end the request. */
  async robotRules({ origin }: URL, provenance: Provenance, caller: Caller): Promise<RobotRules> {
    let rules = this.robots.get(origin);
    if (!rules) {
      if (this.robots.size >= MAX_ROBOTS_FILES) this.robots.delete(this.robots.keys().next().value!);
      const shared = { signal: this.closing.signal, log: caller.log, idle: caller.idle };
      this.robots.set(origin, (rules = this.fetchRobotRules(new URL("/robots.txt", origin), provenance, shared)));
      rules.catch(() => this.robots.delete(origin));
    }
    return patiently(rules, caller);
  }

  close(): Promise<void> {
    const closed = this.exchange.close();
    this.closing.abort();
    return closed;
  }

  private rulesToObey(url: URL, from: Provenance, unbound: boolean, caller: Caller): Promise<RobotRules> | undefined {
    return this.options.robots && !unbound ? this.robotRules(url, from, caller) : undefined;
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
      return await robotRules(url, { ...answer, text: this.decode(answer) }, agent);
    } catch (error) {
      if (!(error instanceof WebError) || error.code !== "TOO_MANY_REDIRECTS") throw error;
      return robotRules(url, { status: 404, text: "", public: false }, agent);
    }
  }

  private authorized(hop: Hop): Hop {
    const credentials = this.origins?.get(hop.url.origin);
    return credentials?.authorization ? { ...hop, headers: { ...credentials, ...hop.headers } } : hop;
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
