import type { CookieJar } from "tough-cookie";
import type { Hop } from "../request.js";
import type { Reply } from "./transport.js";

/** The cookies of one run, sent by a browser's rules of domain, path and expiry. */
export class Cookies {
  private constructor(private readonly jar: CookieJar) {}

  static async open(initial: Readonly<Record<string, string>>): Promise<Cookies> {
    const { CookieJar } = await import("tough-cookie");
    const jar = new CookieJar();
    for (const [url, pairs] of Object.entries(initial)) {
      for (const pair of pairs.match(/[^;\s][^;]*/g) ?? []) jar.setCookieSync(`${pair}; Path=/`, url);
    }
    return new Cookies(jar);
  }

  addTo(hop: Hop): Hop {
    const stored = this.jar.getCookieStringSync(hop.url.href);
    if (stored === "") return hop;
    const { cookie } = hop.headers;
    return { ...hop, headers: { ...hop.headers, cookie: cookie ? `${cookie}; ${stored}` : stored } };
  }

  /** Moves the cookies out of the reply, so that they reach no result, journal or log. */
  takeFrom({ headers }: Reply, url: URL): void {
    for (const cookie of headers["set-cookie"]?.split("\n") ?? []) {
      this.jar.setCookieSync(cookie, url.href, { ignoreError: true });
    }
    delete headers["set-cookie"];
  }
}
