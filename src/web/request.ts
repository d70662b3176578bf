import { unescape } from "node:querystring";
import { messageOf } from "../errors/message.js";
import { toJson } from "../text/json-text.js";
import { WebError } from "./errors.js";
import { parseHttpUrl } from "./url.js";

/** Names with their values: an object, a `Map`, `Headers` or `URLSearchParams`. An `undefined` value is left out. */
export type Fields<Value = string> = Readonly<Record<string, Value | undefined>> | Iterable<readonly [string, Value]>;

/** A request that is more than a URL. */
export interface RequestDetails {
  /** A user and password in it are sent as Basic authorization. */
  readonly url: string | URL;
  /** By default GET, or POST if there is a body. */
  readonly method?: string;
  /** Added to the URL's query. */
  readonly query?: Fields<string | number | bigint | boolean>;
  readonly headers?: Fields;
  readonly body?: string | Uint8Array;
  /** A body to send as JSON. */
  readonly json?: unknown;
  /** A body to send as a form would. */
  readonly form?: Fields<string | number | bigint | boolean>;
}

/** What `fetchPage` and `fetchJson` take. */
export type WebRequest = string | URL | RequestDetails;

/** What `download` takes. */
export interface DownloadRequest extends RequestDetails {
  /** The file's path. Its folder is made, and a file that is there is replaced. */
  readonly to: string;
  /** The largest file. Default 4 GiB. */
  readonly maxBytes?: number;
}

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
const HARMLESS_HEADERS = new Set(["accept", "accept-encoding", "accept-language", "user-agent", "range", "if-range"]);

export function firstHop(request: WebRequest, defaults: HeaderMap): Hop {
  const details = detailsOf(request);
  const url = urlOf(details?.url);
  const query = details.query && encoded(details.query, "query");
  if (query) url.search += `${url.search && "&"}${query}`;
  const [body, type] = bodyOf(details, url);
  const isPlain = !type && !details.headers && url.username === "" && url.password === "";
  const headers = isPlain
    ? defaults
    : { ...defaults, ...type, ...basicAuthorization(url), ...lowerCased(details.headers) };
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

export function lowerCased(headers: Fields = {}): HeaderMap {
  return Object.fromEntries(pairsOf(headers, "headers").map(([name, value]) => [name.toLowerCase(), value]));
}

export function basicAuthorization({ username, password }: URL): HeaderMap {
  if (username === "" && password === "") return {};
  return { authorization: `Basic ${Buffer.from(`${unescape(username)}:${unescape(password)}`).toString("base64")}` };
}

function detailsOf(request: WebRequest): RequestDetails {
  if (typeof request === "string" || request instanceof URL) return { url: request };
  // A response fits the type, but its headers are the server's.
  return typeof request === "object" && request !== null && "redirects" in request ? { url: request.url } : request;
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

function bodyOf({ body, json, form }: RequestDetails, url: URL): [Hop["body"], HeaderMap?] {
  if (Number(body !== undefined) + Number(json !== undefined) + Number(form !== undefined) > 1) {
    throw new WebError("INVALID_REQUEST", url, "a request takes only one of body, json and form");
  }
  if (form) return [encoded(form, "form"), { "content-type": "application/x-www-form-urlencoded" }];
  if (json === undefined) {
    if (body === undefined || typeof body === "string" || body instanceof Uint8Array) return [body];
    throw new WebError("INVALID_REQUEST", url, "body must be text or bytes. For other data use json or form");
  }
  try {
    return [toJson(json, "json"), { "content-type": "application/json" }];
  } catch (error) {
    throw new WebError("INVALID_REQUEST", url, messageOf(error));
  }
}

function encoded(fields: Fields<unknown>, owner: string): string {
  return String(new URLSearchParams(pairsOf(fields, owner)));
}

function pairsOf(fields: Fields<unknown>, owner: string): [string, string][] {
  if (typeof fields !== "object") throw new WebError("INVALID_REQUEST", undefined, `${owner} must be an object`);
  const pairs = Symbol.iterator in fields ? [...fields] : Object.entries(fields);
  return pairs.flatMap(([name, value]): [string, string][] => {
    if (value === undefined) return [];
    if (
      typeof value === "string" ||
      typeof value === "number" ||
      typeof value === "bigint" ||
      typeof value === "boolean"
    )
      return [[name, String(value)]];
    throw new WebError("INVALID_REQUEST", undefined, `${owner}.${name} must be text, a number or a boolean`);
  });
}
