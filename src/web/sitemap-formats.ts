import { WebError } from "./errors.js";
import { htmlparser } from "./libraries.js";
import { parseHttpUrl } from "./url.js";

/** One entry of a sitemap, index or feed, as it is written there. */
export interface Listing {
  readonly isSitemap: boolean;
  link: string;
  date: string;
}

const ROOTS = new Set(["urlset", "sitemapindex", "rss", "rdf", "feed"]);
/** The path of an entry, without prefixes: in sitemaps, RSS 2 and 1, and Atom. */
const ENTRY = /^(?:(?:urlset|sitemapindex)\/(?:url|sitemap)|rss\/channel\/item|rdf\/item|feed\/entry)$/;
const LINKS = new Set(["loc", "link"]);
const DATES = new Set(["lastmod", "pubdate", "date", "updated"]);
const MAX_DEPTH = 32;

export function listingsOf(text: string, file: string): Listing[] {
  if (text.trimStart().startsWith("<")) return xmlListings(text, file);
  const lines = text.match(/\S[^\r\n]*/g);
  if (!lines) throw notSitemap(file, "it is empty");
  if (!lines.every((line) => parseHttpUrl(line))) throw notSitemap(file, "it is neither XML nor a URL on each line");
  return lines.map((link) => ({ isSitemap: false, link, date: "" }));
}

/** Lenient about what real sitemaps get wrong, such as a bare `&`, but not about one that is cut short. */
function xmlListings(text: string, file: string): Listing[] {
  const listings: Listing[] = [];
  const path: string[] = [];
  /** The depth of the open entry, or 0. */
  let entryDepth = 0;
  let field: "link" | "date" | undefined;
  let isWhole = false;
  const parser = new (htmlparser().Parser)(
    {
      onopentag(qualified, { href, rel = "alternate" }) {
        const name = qualified.slice(qualified.indexOf(":") + 1).toLowerCase();
        if (path.push(name) > MAX_DEPTH) throw notSitemap(file, `it is nested more than ${MAX_DEPTH} deep`);
        if (!ROOTS.has(path[0])) throw notSitemap(file, `it starts with <${name}>`);
        if (entryDepth === 0 && ENTRY.test(path.join("/"))) {
          entryDepth = path.length;
          listings.push({ isSitemap: name === "sitemap", link: "", date: "" });
        } else if (entryDepth > 0 && path.length === entryDepth + 1) {
          const listing = listings.at(-1)!;
          // Elsewhere than in Atom, a link with `href` is to a translation or a feed.
          if (path[0] === "feed" && name === "link" && rel === "alternate") listing.link ||= href ?? "";
          field = LINKS.has(name) && href === undefined ? "link" : DATES.has(name) ? "date" : undefined;
          if (field && listing[field] !== "") field = undefined;
        }
      },
      ontext(piece) {
        if (field) listings.at(-1)![field] += piece;
      },
      onclosetag() {
        if (path.length === entryDepth + 1) field = undefined;
        if (path.length === entryDepth) entryDepth = 0;
        path.pop();
        isWhole = path.length === 0;
      },
    },
    { xmlMode: true },
  );
  // Ending the parser would close what is open.
  parser.write(text);
  if (!isWhole) throw notSitemap(file, "it is cut short");
  return listings;
}

function notSitemap(file: string, reason: string): WebError {
  return new WebError("BAD_BODY", file, `not a sitemap: ${reason}`);
}
