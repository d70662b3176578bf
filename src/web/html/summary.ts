import { isPlainlyPrivate } from "../addresses.js";
import { canonicalHref, normalizeUrl, parseHttpUrl } from "../url.js";
import { baseOf, checkLinkRoom, collapsed, pageOf, type Markup } from "./markup.js";
import { TagScanner } from "./tag-scanner.js";

/** What {@link summarizePage} finds. */
export interface PageSummary {
  title: string | undefined;
  /** From `<meta name="description">`. */
  description: string | undefined;
  /** From `<link rel="canonical">`, normalised. */
  canonical: string | undefined;
  /** What `<meta name="robots">` lists, in lower case, such as `["noindex", "nofollow"]`. */
  robots: string[];
  /** As from {@link extractLinks}. */
  links: string[];
}

/** What a crawler wants to know of a page, found in one pass and without building a tree. */
export function summarizePage(markup: Markup): PageSummary {
  const page = pageOf(markup);
  const hrefs = new Set<string>();
  const robots: string[] = [];
  let baseHref: string | undefined, canonical: string | undefined, description: string | undefined;

  const { title } = new TagScanner(page.text, (tag, attributes) => {
    const href = attributes.get("href");
    if (tag === "a" && href !== undefined) hrefs.add(withoutFragment(href));
    else if (tag === "base") baseHref ??= href;
    else if (tag === "link" && /\bcanonical\b/i.test(attributes.get("rel") ?? "")) canonical ??= href;
    else if (tag === "meta") {
      const name = attributes.get("name")?.toLowerCase();
      const content = attributes.get("content");
      if (name === "description") description ??= content;
      if (name === "robots") robots.push(content ?? "");
    }
  }).scan();

  const base = baseOf(page.url, baseHref);
  return {
    title: title && collapsed(title),
    description: description && collapsed(description),
    canonical: canonical && normalizeUrl(canonical, { base }),
    robots:
      collapsed(robots.join())
        .toLowerCase()
        .match(/[^, ][^,]*/g) ?? [],
    links: resolveAll(hrefs, base, page.public === true),
  };
}

/**
 * The HTTP and HTTPS targets of a page's `<a href>`, in order: each once, normalised, and resolved against the page's
 * final URL and `<base>`. Those of a page on a public host leave out private addresses.
 */
export function extractLinks(markup: Markup): string[] {
  return summarizePage(markup).links;
}

/** Keeps the `#` itself, so that white space before it stays a part of the URL. */
function withoutFragment(href: string): string {
  const at = href.indexOf("#");
  return at < 0 ? href : href.slice(0, at + 1);
}

function resolveAll(hrefs: Set<string>, base: string | undefined, onlyPublic: boolean): string[] {
  checkLinkRoom(hrefs.size, base);
  const links = new Set<string>();
  for (const href of hrefs) {
    const url = parseHttpUrl(href, base);
    if (url && !(onlyPublic && isPlainlyPrivate(url.hostname))) links.add(canonicalHref(url));
  }
  return [...links];
}
