import type { CookieJar } from "tough-cookie";
import type { Hop } from "../request.js";
import type { Reply } from "./transport.js";

/** The cookies of one run, sent by a browser's rules of domain, path and expiry, except that ports share none. */
export class Cookies {
  private readonly jarsByPort = new Map<string, CookieJar>();

  private constructor(private readonly Jar: typeof CookieJar) {}

  static async open(initial: Readonly<Record<string, string>>): Promise<Cookies> {
    const cookies = new Cookies((await import("tough-cookie")).CookieJar);
    for (const [site, pairs] of Object.entries(initial)) {
      const url = new URL(site);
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

  /** Moves the cookies out of the reply, so that they reach no result, journal or log. */
  takeFrom({ headers }: Reply, url: URL): void {
    for (const cookie of headers["set-cookie"]?.split("\n") ?? []) {
      this.jarFor(url).setCookieSync(cookie, url.href, { ignoreError: true });
    }
    delete headers["set-cookie"];
  }

  private jarFor({ port }: URL): CookieJar {
    let jar = this.jarsByPort.get(port);
    if (!jar) this.jarsByPort.set(port, (jar = new this.Jar()));
    return jar;
  }
}
