import type { WebOptions } from "./options.js";
import { basicAuthorization, type HeaderMap, type Hop } from "./request.js";

/** What a client may request, and the credentials that the URLs of its `scope` gave for their origins. */
export class Scope {
  private readonly origins: Map<string, HeaderMap> | undefined;

  constructor(private readonly scope: WebOptions["scope"]) {
    if (scope === undefined || typeof scope === "function") return;
    const urls = [scope].flat().map((url) => new URL(url));
    this.origins = new Map(urls.map((url) => [url.origin, basicAuthorization(url)]));
  }

  has(url: URL | string): boolean {
    const { scope } = this;
    if (scope === undefined) return true;
    if (typeof scope === "function") return scope(new URL(url));
    // A string is a normalised link. Pages have many, so they are not parsed again.
    return this.origins!.has(typeof url === "string" ? url.slice(0, url.indexOf("/", "https://".length)) : url.origin);
  }

  authorized(hop: Hop): Hop {
    const credentials = this.origins?.get(hop.url.origin);
    return credentials?.authorization ? { ...hop, headers: { ...credentials, ...hop.headers } } : hop;
  }
}
