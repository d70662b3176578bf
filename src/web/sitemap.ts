import { Parser } from "htmlparser2";
import { isPlainlyPrivate } from "./addresses.js";
import { decodeBody } from "./charset.js";
import { WebError } from "./errors.js";
import type { Caller } from "./http/caller.js";
import type { Provenance } from "./http/guard.js";
import { decompress } from "./http/decompress.js";
import { firstHop } from "./request.js";
import type { Session } from "./session.js";
import { canonicalHref, parseHttpUrl } from "./url.js";

/** A page that a sitemap lists. It can be given to `fetchPage` as it is. */
export interface SitemapEntry {
  /** Normalised. */
  url: string;
  lastModified: Date | undefined;
}

interface Listing {
  readonly kind: "url" | "sitemap";
  loc: string;
  lastmod: string;
}

/** The protocol's own limits. */
const MAX_BYTES = 50 * 1024 * 1024;
const MAX_SITEMAPS = 50_000;
const MAX_DEPTH = 32;

/** The pages of a sitemap, or of all a site's sitemaps. One file is in memory at a time. */
export async function* sitemapEntries(
  session: Session,
  given: string | URL,
  caller: Caller,
): AsyncGenerator<SitemapEntry> {
  const start = firstHop(given, {}).url;
  const isSite = start.pathname === "/" && start.search === "";
  const robots = isSite ? await session.robotRules(start, "link", caller) : undefined;
  const named = robots?.sitemaps ?? [String(given)];
  const isGuess = named.length === 0;
  // The map grows while it is walked, and holds each file once, so indexes may nest and even loop.
  const files = new Map<string, Provenance>();
  for (const file of isGuess ? ["/sitemap.xml"] : named)
    files.set(parseHttpUrl(file, start)?.href ?? file, robots?.public ? "public" : "link");

  const maxBytes = Math.max(MAX_BYTES, session.options.maxBytes ?? 0);
  for (const [file, provenance] of files) {
    const anonymous = !session.scope.has(firstHop(file, {}).url);
    const purpose = { accept: "application/xml, */*", provenance, unbound: true, anonymous, maxBytes };
    const { response, answer } = await session.fetch(file, purpose, caller);
    if (isGuess && files.size === 1 && response.status === 404) return;
    if (!response.ok) throw new WebError("SITEMAP_UNAVAILABLE", file, `answered ${response.status}`);
    if (answer.public) session.guard.notePublicPage();
    let body = answer.body!;
    if (body[0] === 0x1f && body[1] === 0x8b) body = await decompress(body, "gzip", new URL(file), maxBytes);

    for (const { kind, loc, lastmod } of listingsOf(decodeBody(body), file)) {
      const url = loc.trim() === "" ? undefined : parseHttpUrl(loc, response.url);
      if (!url || (answer.public && isPlainlyPrivate(url.hostname))) continue;
      if (kind === "sitemap") files.set(canonicalHref(url), answer.public ? "public" : provenance);
      else if (session.scope.has(url)) yield { url: canonicalHref(url), lastModified: dateOf(lastmod) };
    }
    if (files.size > MAX_SITEMAPS + 1) throw new WebError("BAD_BODY", start, `more than ${MAX_SITEMAPS} sitemaps`);
  }
}

function dateOf(text: string): Date | undefined {
  const date = new Date(text.trim());
  return Number.isNaN(date.getTime()) ? undefined : date;
}

function listingsOf(text: string, file: string): Listing[] {
  if (text.trimStart().startsWith("<")) return xmlListings(text, file);
  const lines = text.match(/\S[^\r\n]*/g);
  if (!lines) throw notSitemap(file, "it is empty");
  if (!lines.every((line) => parseHttpUrl(line))) throw notSitemap(file, "it is neither XML nor a URL on each line");
  return lines.map((loc) => ({ kind: "url", loc, lastmod: "" }));
}

/** Lenient about what real sitemaps get wrong, such as a bare `&`, but not about one that is cut short. */
function xmlListings(text: string, file: string): Listing[] {
  const listings: Listing[] = [];
  const path: string[] = [];
  let isWhole = false;
  const parser = new Parser(
    {
      onopentagname(qualified) {
        const name = qualified.slice(qualified.indexOf(":") + 1).toLowerCase();
        if (path.push(name) > MAX_DEPTH) throw notSitemap(file, `it is nested more than ${MAX_DEPTH} deep`);
        if (path[0] !== "urlset" && path[0] !== "sitemapindex") throw notSitemap(file, `it starts with <${name}>`);
        if (path.length === 2 && (name === "url" || name === "sitemap"))
          listings.push({ kind: name, loc: "", lastmod: "" });
      },
      ontext(piece) {
        const [, parent, field] = path;
        const listing = listings.at(-1);
        if (listing?.kind === parent && (field === "loc" || field === "lastmod")) listing[field] += piece;
      },
      onclosetag() {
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
