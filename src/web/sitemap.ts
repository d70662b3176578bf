import { BadItem, Source, type SourceReader } from "../index.js";
import { isPlainlyPrivate } from "./addresses.js";
import { decodeBody } from "./charset.js";
import type { Call } from "./client.js";
import { WebError } from "./errors.js";
import { decodeContent, isGzip } from "./http/decompress.js";
import type { Provenance } from "./http/guard.js";
import { firstHop } from "./request.js";
import { listingsOf } from "./sitemap-formats.js";
import { canonicalHref, parseHttpUrl } from "./url.js";

/** A page that a sitemap lists. It can be given to `fetchPage` as it is. */
export interface SitemapEntry {
  /** Normalised. */
  url: string;
  lastModified: Date | undefined;
}

/** The protocol's own limits. */
const MAX_BYTES = 50 * 1024 * 1024;
const MAX_SITEMAPS = 50_000;

/** The pages of a sitemap, or of all a site's sitemaps. A listed file that cannot be read is one bad item. */
export class SitemapSource extends Source<SitemapEntry> {
  constructor(
    private readonly url: string | URL,
    private readonly begin: () => Promise<Call>,
  ) {
    super();
  }

  /** A site can change unseen, so a resumed run reads it again and checks what it skips. */
  fingerprint(): undefined {}

  async open(): Promise<SourceReader<SitemapEntry>> {
    const call = await this.begin();
    const files = entriesByFile(call, this.url);
    return {
      async read() {
        const { done, value } = await files.next();
        return done ? undefined : { items: value, cursorAfter: () => undefined };
      },
      close: () => call.end(),
    };
  }

  /** With no `onError` to take a bad file, its error is thrown once all the others have been read. */
  override async *[Symbol.asyncIterator](): AsyncGenerator<SitemapEntry, void, undefined> {
    const reader = await this.open();
    let bad: BadItem | undefined;
    try {
      for (let batch; (batch = await reader.read());) {
        for (const item of batch.items) {
          if (item instanceof BadItem) bad ??= item;
          else yield item;
        }
      }
    } finally {
      await reader.close();
    }
    if (bad) throw bad.error;
  }
}

/** One file is in memory at a time. */
async function* entriesByFile(call: Call, given: string | URL): AsyncGenerator<(SitemapEntry | BadItem)[], void> {
  const { session, caller } = call;
  const start = firstHop(given, {}).url;
  const isSite = start.pathname === "/" && start.search === "";
  const robots = isSite ? await session.robotRules(start, "link", caller) : undefined;
  const declared = robots?.sitemaps ?? [];
  // The map grows while it is walked, and holds each file once, so indexes may nest and even loop.
  const files = new Map<string, Provenance>();
  for (const file of declared.length > 0 ? declared : [isSite ? "/sitemap.xml" : String(given)]) {
    files.set(parseHttpUrl(file, start)?.href ?? file, robots?.public ? "public" : "link");
  }

  const maxBytes = Math.max(MAX_BYTES, session.options.maxBytes ?? 0);
  for (const [file, provenance] of files) {
    const isListed = declared.length > 0 || files.size > 1;
    const entries: (SitemapEntry | BadItem)[] = [];
    try {
      const purpose = { accept: "application/xml, */*", provenance, unbound: true, maxBytes };
      const { response, answer } = await session.fetch(file, purpose, caller);
      if (isSite && !isListed && response.status === 404) return;
      if (!response.ok) throw new WebError("SITEMAP_UNAVAILABLE", file, `answered ${response.status}`);
      if (answer.public) session.guard.notePublicPage();
      const body = isGzip(answer.body!)
        ? await decodeContent(answer.body!, "gzip", new URL(file), maxBytes)
        : answer.body;

      for (const { isSitemap, link, date } of listingsOf(decodeBody(body).text, file)) {
        const url = link.trim() === "" ? undefined : parseHttpUrl(link, response.url);
        if (!url || (answer.public && isPlainlyPrivate(url.hostname))) continue;
        if (isSitemap) files.set(canonicalHref(url), answer.public ? "public" : provenance);
        else if (session.scope.has(url)) entries.push({ url: canonicalHref(url), lastModified: dateOf(date) });
      }
    } catch (error) {
      if (!isListed || !(error instanceof WebError)) throw error;
      entries.push(new BadItem(file, error));
    }
    if (files.size > MAX_SITEMAPS + 1) throw new WebError("BAD_BODY", start, `more than ${MAX_SITEMAPS} sitemaps`);
    if (entries.length > 0) yield entries;
  }
}

function dateOf(text: string): Date | undefined {
  const date = new Date(text.trim());
  return Number.isNaN(date.getTime()) ? undefined : date;
}
