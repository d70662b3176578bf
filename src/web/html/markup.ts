import { parseHttpUrl } from "../url.js";

/** HTML to read: a page from `fetchPage`, or text. Text has no URL, so only its `<base>` can resolve relative links. */
export type Markup = string | { readonly text: string; readonly url?: string; readonly public?: boolean };

export function pageOf(markup: Markup): Exclude<Markup, string> {
  if (typeof markup === "string") return { text: markup };
  if (typeof markup?.text === "string") return markup;
  throw new TypeError("expected HTML as text, or a page from fetchPage");
}

/** What a page's links are resolved against, given the `href` of its first `<base>`. */
export function baseOf(url: string | undefined, baseHref: string | undefined): string | undefined {
  return (baseHref === undefined ? undefined : parseHttpUrl(baseHref, url)?.href) ?? url;
}

/** A copy that does not keep its whole page in memory, as a slice of the page's text would. */
export function detached(text: string): string {
  return text === "" ? text : structuredClone(text);
}

/** Text as a browser shows it, with each run of white space as one space. */
export function collapsed(text: string): string {
  return detached(text.replace(/[ \t\n\f\r]+/g, " ").trim());
}
