import { registerErrorClasses } from "../codec/error-classes.js";

/** Why a request has no usable response. An HTTP status is never among the reasons that `fetchPage` gives. */
export type WebErrorCode =
  | "INVALID_REQUEST"
  | "OUT_OF_SCOPE"
  | "DISALLOWED"
  | "PRIVATE_ADDRESS"
  | "CONNECTION_FAILED"
  | "TIMEOUT"
  | "TOO_MANY_REDIRECTS"
  | "BODY_TOO_LARGE"
  | "BAD_BODY"
  | "DOWNLOAD_FAILED"
  | "LOGGED_OUT"
  | "ROBOTS_UNAVAILABLE"
  | "SITEMAP_UNAVAILABLE"
  | "NO_START_PAGE";

/** A request failed. The message starts with its URL, less anything in that which could be a secret. */
export class WebError extends Error {
  override readonly name: string = "WebError";
  readonly code: WebErrorCode;
  /** The URL without user, password and the values of its query. */
  readonly url: string | undefined;

  constructor(code: WebErrorCode, url: string | URL | undefined, problem: string, options?: ErrorOptions) {
    const shown = url === undefined ? undefined : redact(url);
    super(shown === undefined ? problem : `${shown}: ${problem}`, options);
    this.code = code;
    this.url = shown;
  }
}

registerErrorClasses({ WebError });

/** A URL that is safe to log. It works on the text, so that it also serves for one that does not parse. */
export function redact(url: string | URL): string {
  const [, path, query = ""] = /^([^?#]*)(\?[^#]*)?/.exec(String(url))!;
  const authority = URL.canParse(path) && path.includes("//") ? /^([^/]*\/\/)[^/]*@/ : /^([^/]*\/\/)?.*@/s;
  // A query's value may come without a name, as a signature does, and a path may have parameters after a `;`.
  const values = /(?<=^\?|&)([^&=]{1,40}=(?![=&]|$))?[^&]+/g;
  const shown = path.replace(authority, "$1").replace(/(;[^/;=]*=)[^/;]+/g, "$1***") + query.replace(values, "$1***");
  return shown.slice(0, 500);
}
