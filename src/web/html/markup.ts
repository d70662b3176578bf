import { WebError } from "../errors.js";
import { parseHttpUrl } from "../url.js";

/** HTML to read: a page from `fetchPage`, or text. Text has no URL, so only its `<base>` can resolve relative links. */
export type Markup = string | { readonly text: string; readonly url?: string; readonly public?: boolean };

const MAX_LINK_CHARACTERS = 128 * 1024 * 1024;

export function pageOf(markup: Markup): Exclude<Markup, string> {
  if (typeof markup === "string") return { text: markup };
  if (typeof markup?.text === "string") return markup;
  throw new TypeError("expected HTML as text, or a page from fetchPage");
}

/** What a page's links are resolved against, given the `href` of its first `<base>`. */
export function baseOf(url: string | undefined, baseHref: string | undefined): string | undefined {
  return (baseHref === undefined ? undefined : parseHttpUrl(baseHref, url)?.href) ?? url;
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
