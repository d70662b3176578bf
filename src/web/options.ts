import type { LookupFunction } from "node:net";
import { FlowError } from "../errors/flow-error.js";
import {
  AMOUNT,
  BOOLEAN,
  checkRules,
  DURATION,
  either,
  FUNCTION,
  LOCAL_PATH,
  OBJECT,
  TEXT,
  wholeNumber,
  type Rule,
} from "../errors/option-rules.js";
import type { Context } from "../index.js";
import { harmless, lowerCased, type Fields, type HeaderMap, type WebRequest } from "./request.js";
import type { JsonResponse, Page, WebResponse } from "./responses.js";
import { parseHttpUrl } from "./url.js";

/** What `login` is given: the context of the step that needs it, and the means to make requests while all others wait. */
export interface LoginContext extends Context {
  readonly fetchPage: (request: WebRequest) => Promise<Page>;
  readonly fetchJson: <Data = unknown>(request: WebRequest) => Promise<JsonResponse<Data>>;
}

/** Options of {@link webClient}. */
export interface WebOptions {
  /** The most requests at once to one host. Default 8. */
  readonly concurrency?: number;
  /** The most requests that start at one host in any `perMs`, redirects and retries included. Unlimited by default. */
  readonly rate?: { readonly count: number; readonly perMs: number };
  /** For one request, from its start to the end of its body. Waiting for a turn does not count. Default 30,000. */
  readonly timeoutMs?: number;
  readonly retry?: {
    /** Requests in all, the first included. Default 3. */
    readonly attempts?: number;
    /** The delay before the first retry. It doubles each time, plus up to half again at random. Default 250. */
    readonly delayMs?: number;
    /** The longest `Retry-After` to wait for. A response that asks for more is the result. Default 10 minutes. */
    readonly maxRetryAfterMs?: number;
  };
  /** Sent with each request. Any but `accept`, `accept-encoding`, `accept-language` and `user-agent` needs a `scope`. */
  readonly headers?: Fields;
  /**
   * Keeps the cookies that servers set, for one run and in its journal. An object gives some to start with:
   * `{ [url]: "a=1; b=2" }`. A name in place of `true` tells a journal one client's cookies from another's.
   */
  readonly cookies?: boolean | string | Readonly<Record<string, string>>;
  /** Gets a session's cookies when `loggedOut` says that there is none. It turns `cookies` on. */
  readonly login?: (context: LoginContext) => unknown;
  /** Whether a response shows that there is no session. The request is then made again after a `login`. */
  readonly loggedOut?: (response: WebResponse & { readonly text: string }) => boolean | Promise<boolean>;
  /** A proxy's URL, or `false` for none. By default `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` decide, except for loopback. */
  readonly proxy?: string | false;
  /**
   * A folder in which to keep responses to GET, up to `maxBytes` in all (1 GiB). With `maxAgeMs` they are reused that
   * long, whatever the server says.
   */
  readonly cache?: string | { readonly dir: string; readonly maxAgeMs?: number; readonly maxBytes?: number };
  /** What may be requested, checked at each redirect too: a URL stands for its origin. `links` holds nothing else. */
  readonly scope?: string | readonly string[] | ((url: URL) => boolean);
  /** Obeys robots.txt and its `Crawl-delay`, at each redirect too. */
  readonly robots?: boolean;
  /** Host names that may be at private addresses, or `true` for all, or `false` for none, not even `localhost`. */
  readonly allowPrivate?: boolean | readonly string[];
  /** Resolves host names in place of `dns.lookup`. */
  readonly lookup?: LookupFunction;
  /** The most bytes in a body, both before and after decompression. Default 32 MiB. */
  readonly maxBytes?: number;
  /** Default 10. With 0 a redirect is the result, and its target the page's one link. */
  readonly maxRedirects?: number;
  /** The bodies that `fetchPage` reads: `"html"`, any `"text"` (the default), or `"all"`, the rest as `bytes`. */
  readonly download?: "html" | "text" | "all";
  /** `false` leaves the links of HTML to a later step, which can be offloaded. */
  readonly links?: boolean;
}

const HTTP_URL: Rule = ["an http or https URL", (value) => typeof value === "string" && !!parseHttpUrl(value)];

const COOKIES_BY_URL: Rule = [
  '{ [url]: "name=value; ..." }',
  (value) =>
    OBJECT[1](value) &&
    Object.entries(value!).every(([url, pairs]) => parseHttpUrl(url) && /^[^;]+=/.test(String(pairs))),
];

function listOf([wanted, allows]: Rule): Rule {
  return [`an array, each ${wanted}`, (value) => Array.isArray(value) && value.every(allows)];
}

const RULES: Record<keyof WebOptions, Rule> = {
  concurrency: wholeNumber(1),
  rate: OBJECT,
  timeoutMs: AMOUNT,
  retry: OBJECT,
  headers: OBJECT,
  cookies: either(
    BOOLEAN,
    ["a name without =", (value) => typeof value === "string" && /^[^=]+$/.test(value)],
    COOKIES_BY_URL,
  ),
  login: FUNCTION,
  loggedOut: FUNCTION,
  proxy: either(HTTP_URL, ["false", (value) => value === false]),
  cache: either(LOCAL_PATH, ["{ dir }", (value) => TEXT[1]((value as { dir?: unknown } | null)?.dir)]),
  scope: either(HTTP_URL, listOf(HTTP_URL), FUNCTION),
  robots: BOOLEAN,
  allowPrivate: either(BOOLEAN, listOf(TEXT)),
  lookup: FUNCTION,
  maxBytes: wholeNumber(1),
  maxRedirects: wholeNumber(0),
  download: ['"html", "text" or "all"', (value) => value === "html" || value === "text" || value === "all"],
  links: BOOLEAN,
};

export function checkOptions(options: WebOptions): WebOptions {
  const { rate, retry = {}, cache } = options;
  checkRules("webClient", options, RULES);
  checkRules("retry", retry, { attempts: wholeNumber(1), delayMs: DURATION, maxRetryAfterMs: DURATION });
  if (rate) checkRules("rate", { ...rate, count: rate.count ?? null, perMs: rate.perMs ?? null }, RATE);
  if (typeof cache === "object") checkRules("cache", cache, { dir: LOCAL_PATH, maxAgeMs: DURATION, maxBytes: AMOUNT });
  if (!options.login !== !options.loggedOut || (options.login && options.cookies === false)) {
    throw new FlowError("INVALID_OPTION", "webClient takes login and loggedOut together, and not with cookies: false");
  }
  if (options.scope === undefined) refuseCredentials(lowerCased(options.headers));
  return options;
}

function refuseCredentials(headers: HeaderMap): void {
  const name = Object.keys(headers).find((name) => !Object.hasOwn(harmless(headers), name));
  if (name === undefined) return;
  const remedy = 'Add scope: "https://the.site", or scope: () => true if every host may see it';
  throw new FlowError(
    "INVALID_OPTION",
    `webClient's header "${name}" needs a scope, or any link could lead it to a stranger. ${remedy}`,
  );
}

const RATE = { count: wholeNumber(1), perMs: AMOUNT };
