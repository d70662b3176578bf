import type * as Tough from "tough-cookie";
import type { SavedState } from "../../index.js";
import { crypto } from "../../support/digest.js";
import type { WebOptions } from "../options.js";
import type { Hop } from "../request.js";
import type { Reply } from "./receiver.js";

/** A cookie as Playwright and Puppeteer take it. */
export interface BrowserCookie {
  name: string;
  value: string;
  /** Starts with a dot if subdomains get it too. */
  domain: string;
  path: string;
  /** In seconds since 1970, or -1 if it lasts for the session. */
  expires: number;
  httpOnly: boolean;
  secure: boolean;
  sameSite: "Strict" | "Lax" | "None";
}

/** Browsers keep none for longer. */
const MAX_AGE_SECONDS = 400 * 24 * 3600;

/** The cookies of one run, sent by a browser's rules of domain, path and expiry, except that ports share none. */
export class Cookies {
  /** One for each site and port, so that a change saves only the cookies beside it. */
  private readonly jars = new Map<string, Tough.CookieJar>();

  private constructor(
    private readonly tough: typeof Tough,
    readonly saved: SavedState | undefined,
  ) {}

  static async open(
    option: NonNullable<WebOptions["cookies"]>,
    savedAs: (name: string) => SavedState | undefined,
  ): Promise<Cookies> {
    const cookies = new Cookies(await import("tough-cookie"), savedAs(nameOf(option)));
    for (const [site, pairs] of Object.entries(typeof option === "object" ? option : {})) {
      const url = new URL(site);
      if (cookies.saved?.get(cookies.siteOf(url))) continue;
      const attributes = url.protocol === "https:" ? "Path=/; Secure" : "Path=/";
      for (const pair of pairs.match(/[^;\s][^;]*/g) ?? []) {
        cookies.jarFor(url).setCookieSync(`${pair}; ${attributes}`, url.href);
      }
    }
    return cookies;
  }

  addTo(hop: Hop): Hop {
    const stored = this.jarFor(hop.url).getCookieStringSync(hop.url.href);
    if (stored === "") return hop;
    const { cookie } = hop.headers;
    return { ...hop, headers: { ...hop.headers, cookie: cookie ? `${cookie}; ${stored}` : stored } };
  }

  /** Moves the cookies out of the reply, so that they reach no result or log. */
  takeFrom({ headers }: Reply, url: URL): void {
    if (headers["set-cookie"] === undefined) return;
    const jar = this.jarFor(url);
    for (const line of headers["set-cookie"].split("\n")) {
      const cookie = this.tough.parse(line);
      if (cookie) jar.setCookieSync(fixExpiry(cookie, new Date()), url.href, { ignoreError: true });
    }
    delete headers["set-cookie"];
    this.saved?.set(this.siteOf(url), JSON.stringify(jar));
  }

  /** Those of the URL's host, for all paths. */
  forBrowser(url: URL): BrowserCookie[] {
    return this.jarFor(url)
      .getCookiesSync(url.href, { allPaths: true })
      .map(({ key, value, domain, hostOnly, path, expires, httpOnly, secure, sameSite }) => ({
        name: key,
        value,
        domain: hostOnly ? url.hostname : `.${domain}`,
        path: path ?? "/",
        expires: expires instanceof Date ? expires.getTime() / 1000 : -1,
        httpOnly,
        secure,
        sameSite: sameSite === "strict" ? "Strict" : sameSite === "none" && secure ? "None" : "Lax",
      }));
  }

  /** No cookie reaches beyond the domain that its host is registered under. */
  private siteOf({ hostname, port }: URL): string {
    return `${this.tough.getPublicSuffix(hostname, { allowSpecialUseDomain: true }) ?? hostname}:${port}`;
  }

  private jarFor(url: URL): Tough.CookieJar {
    const site = this.siteOf(url);
    let jar = this.jars.get(site);
    if (!jar) {
      const { CookieJar } = this.tough;
      const saved = this.saved?.get(site) as string | undefined;
      this.jars.set(site, (jar = saved ? CookieJar.deserializeSync(saved) : new CookieJar()));
      // A journal may hold cookies that still have their `Max-Age`. The store is synchronous.
      jar.store.getAllCookies((_, all) => all?.forEach((cookie) => fixExpiry(cookie, cookie.lastAccessed)));
    }
    return jar;
  }
}

/** The library counts `Max-Age` from a cookie's last use, so one in steady use would never expire. */
function fixExpiry(cookie: Tough.Cookie, receivedAt: Tough.Cookie["lastAccessed"]): Tough.Cookie {
  if (cookie.maxAge === null || !(receivedAt instanceof Date)) return cookie;
  const seconds = Math.min(Number(cookie.maxAge), MAX_AGE_SECONDS);
  cookie.expires = new Date(seconds > 0 ? receivedAt.getTime() + seconds * 1000 : 0);
  cookie.maxAge = null;
  return cookie;
}

/** Other cookies to start with make another name, so a run whose login has expired can be resumed with a new one. */
function nameOf(option: NonNullable<WebOptions["cookies"]>): string {
  if (typeof option === "object") return `cookies ${crypto().hash("sha256", JSON.stringify(option)).slice(0, 16)}`;
  return option === true ? "cookies" : `cookies of ${option}`;
}
