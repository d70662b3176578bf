import { withQueryIn } from "../charset.js";
import { WebError } from "../errors.js";
import { parseHttpUrl } from "../url.js";

/** HTML to read: a page from `fetchPage`, or text. Text has no URL, so only its `<base>` can resolve relative links. */
export type Markup =
  string | { readonly text: string; readonly url?: string; readonly charset?: string; readonly public?: boolean };

/** What a page's links are resolved with. */
export interface LinkBase {
  readonly base: string | undefined;
  readonly charset: string | undefined;
}

const MAX_LINK_CHARACTERS = 128 * 1024 * 1024;

export function pageOf(markup: Markup): Exclude<Markup, string> {
  if (typeof markup === "string") return { text: markup };
  if (typeof markup?.text === "string") return markup;
  throw new TypeError("expected HTML as text, or a page from fetchPage");
}

/** What a page's links are resolved against, given the `href` of its first `<base>`. */
export function baseOf({ url, charset }: Exclude<Markup, string>, baseHref: string | undefined): LinkBase {
  return { base: resolveLink(baseHref, { base: url, charset })?.href ?? url, charset };
}

export function resolveLink(href: string | undefined, { base, charset }: LinkBase): URL | undefined {
  return href === undefined ? undefined : parseHttpUrl(withQueryIn(charset, href), base);
}

/** Each link repeats its base, so a small page with a huge one could fill the memory. */
export function checkLinkRoom(count: number, base = ""): void {
  if (count * base.length <= MAX_LINK_CHARACTERS) return;
  throw new WebError("BAD_BODY", base, `${count} links against a URL of ${base.length} characters are over 128 MiB`);
}

/** A copy that does not keep its whole page in memory, as a slice of the page's text would. */
export function detached(text: string): string {
  // V8 copies a joined string when it is sliced. `structuredClone` would take twenty times as long.
  return ` ${text}`.slice(1);
}

/** Text as a browser shows it, with each run of white space as one space. */
export function collapsed(text: string): string {
  return detached(text.replace(/[ \t\n\f\r]{2,}|[\t\n\f\r]/g, " ").trim());
}
