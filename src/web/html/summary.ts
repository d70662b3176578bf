import { isPlainlyPrivate } from "../addresses.js";
import { canonicalHref } from "../url.js";
import { baseOf, checkLinkRoom, collapsed, pageOf, resolveLink, type LinkBase, type Markup } from "./markup.js";
import { scanTags } from "./tag-scanner.js";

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

  const addLink = (href: string | undefined): unknown => href !== undefined && hrefs.add(withoutFragment(href));

  const title = scanTags(page.text, (tag, attribute) => {
    if (tag === "a" || tag === "area") addLink(attribute("href"));
    else if (tag === "frame" || tag === "iframe") addLink(attribute("src") || undefined);
    else if (tag === "base") baseHref ??= attribute("href");
    else if (tag === "link" && /\bcanonical\b/i.test(attribute("rel") ?? "")) canonical ??= attribute("href");
    else if (tag === "meta") {
      const name = attribute("name")?.toLowerCase();
      if (name === "description") description ??= attribute("content");
      if (name === "robots") robots.push(attribute("content") ?? "");
      if (attribute("http-equiv")?.toLowerCase() === "refresh") addLink(refreshTarget(attribute("content")));
    }
  });

  const base = baseOf(page, baseHref);
  const canonicalUrl = resolveLink(canonical, base);
  return {
    title: title && collapsed(title),
    description: description && collapsed(description),
    canonical: canonicalUrl && canonicalHref(canonicalUrl),
    robots:
      collapsed(robots.join())
        .toLowerCase()
        .match(/[^, ][^,]*/g) ?? [],
    links: resolveAll(hrefs, base, page.public === true),
  };
}

/**
 * The HTTP and HTTPS targets of a page's links, frames and `<meta>` refresh, in order: each once, normalised, and
 * resolved against the page's final URL and `<base>`. Those of a page on a public host leave out private addresses.
 */
export function extractLinks(markup: Markup): string[] {
  return summarizePage(markup).links;
}

/** The URL in a refresh instruction such as `0; url='/home'`, read as the HTML standard says. */
function refreshTarget(instruction = ""): string | undefined {
  const match = /^\s*[\d.]+(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))/is.exec(instruction);
  return (match?.[1] ?? match?.[2] ?? match?.[3]) || undefined;
}

/** Keeps the `#` itself, so that white space before it stays a part of the URL. */
function withoutFragment(href: string): string {
  const at = href.indexOf("#");
  return at < 0 ? href : href.slice(0, at + 1);
}

function resolveAll(hrefs: Set<string>, base: LinkBase, onlyPublic: boolean): string[] {
  checkLinkRoom(hrefs.size, base.base);
  const links = new Set<string>();
  for (const href of hrefs) {
    const url = resolveLink(href, base);
    if (url && !(onlyPublic && isPlainlyPrivate(url.hostname))) links.add(canonicalHref(url));
  }
  return [...links];
}
