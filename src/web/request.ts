import { unescape } from "node:querystring";
import { WebError } from "./errors.js";
import { parseHttpUrl } from "./url.js";

/** A request that is more than a URL. */
export interface RequestDetails {
  /** A user and password in it are sent as Basic authorization. */
  readonly url: string | URL;
  /** By default GET, or POST if there is a body. */
  readonly method?: string;
  /** Added to the URL's query. */
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array;
  /** A body to send as JSON. */
  readonly json?: unknown;
  /** A body to send as a form would. */
  readonly form?: Readonly<Record<string, string>>;
}

/** What `fetchPage` and `fetchJson` take. */
export type WebRequest = string | URL | RequestDetails;

/** Header names are in lower case. */
export type HeaderMap = Record<string, string>;

/** One request to one URL, which has no user, password or fragment. */
export interface Hop {
  readonly url: URL;
  readonly method: string;
  readonly headers: HeaderMap;
  readonly body: string | Uint8Array | undefined;
}

/** Any other header may be a credential: API keys go by many names. */
const HARMLESS_HEADERS = new Set(["accept", "accept-encoding", "accept-language", "user-agent"]);

export function firstHop(request: WebRequest, defaults: HeaderMap): Hop {
  const details = typeof request === "string" || request instanceof URL ? { url: request } : request;
  const url = urlOf(details?.url);
  const query = Object.entries(details.query ?? {}).filter(([, value]) => value !== undefined);
  if (query.length > 0) url.search += `${url.search && "&"}${String(new URLSearchParams(query as [string, string][]))}`;
  const [body, type] = bodyOf(details);
  const headers = { ...defaults, ...type, ...basicAuthorization(url), ...lowerCased(details.headers) };
  const method = details.method?.toUpperCase() ?? (body === undefined ? "GET" : "POST");
  return { url: bare(url), method, headers, body };
}

/** The request that follows a redirect, or `undefined` if that would hand its body to another origin. */
export function nextHop(last: Hop, status: number, target: URL): Hop | undefined {
  const becomesGet = status === 303 ? last.method !== "HEAD" : status <= 302 && last.method === "POST";
  const sameOrigin = target.origin === last.url.origin;
  if (!sameOrigin && !becomesGet && last.body !== undefined) return undefined;
  const headers = keepHeaders(sameOrigin ? last.headers : harmless(last.headers), (name) => {
    return !becomesGet || !name.startsWith("content-");
  });
  const url = bare(target);
  return becomesGet ? { url, method: "GET", headers, body: undefined } : { ...last, url, headers };
}

export function harmless(headers: HeaderMap): HeaderMap {
  return keepHeaders(headers, (name) => HARMLESS_HEADERS.has(name));
}

export function keepHeaders(headers: HeaderMap, keeps: (name: string) => boolean): HeaderMap {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => keeps(name)));
}

export function lowerCased(headers: Readonly<HeaderMap> = {}): HeaderMap {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

export function basicAuthorization({ username, password }: URL): HeaderMap {
  if (username === "" && password === "") return {};
  return { authorization: `Basic ${Buffer.from(`${unescape(username)}:${unescape(password)}`).toString("base64")}` };
}

function urlOf(given: unknown): URL {
  if (typeof given !== "string" && !(given instanceof URL)) {
    throw new WebError("INVALID_REQUEST", undefined, `a request is a URL or { url }, but its URL is ${typeof given}`);
  }
  const url = parseHttpUrl(given);
  if (url) return url;
  throw new WebError("INVALID_REQUEST", given, "not a whole URL that starts with http:// or https://");
}

function bare(url: URL): URL {
  if (url.username !== "" || url.password !== "") url.username = url.password = "";
  if (url.href.includes("#")) url.hash = "";
  return url;
}

function bodyOf({ body, json, form }: RequestDetails): [Hop["body"], HeaderMap?] {
  if (json !== undefined) return [JSON.stringify(json), { "content-type": "application/json" }];
  if (form) return [String(new URLSearchParams(form)), { "content-type": "application/x-www-form-urlencoded" }];
  return [body];
}
