import { summarizePage } from "./html/summary.js";
import { isHtml, type Page } from "./responses.js";

/** What a crawl learnt of one URL. A `Page` is one, but its text is best left behind. */
export interface Visit<Details = object> {
  readonly url: string;
  /** Left out if there was no response. */
  readonly status?: number;
  /** Why there was no response. */
  readonly error?: string;
  readonly type?: string;
  readonly links: readonly string[];
  readonly redirects?: readonly string[];
  readonly location?: string;
  /** Properties for the page's vertex, such as its title: plain data. */
  readonly details?: Details;
}

/** Reads a page's title and its links within its own origin, and leaves its text behind. */
export function parseVisit(page: Page): Visit<{ title: string | undefined }> {
  const { url, status, type, redirects, location } = page;
  const { title, links } = page.ok && isHtml(type) ? summarizePage(page) : { title: undefined, links: page.links };
  const origin = `${new URL(url).origin}/`;
  const inside = links.filter((link) => link.startsWith(origin));
  return { url, status, type, redirects, location, links: inside, details: { title } };
}
