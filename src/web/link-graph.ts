import { setImmediate as nextTurn } from "node:timers/promises";
import { Graph } from "../graph/graph.js";
import type { Collector } from "../index.js";
import { redact, WebError } from "./errors.js";
import { PackedList } from "./packed-list.js";
import { isHtml } from "./responses.js";
import { compareText, normalizeUrl } from "./url.js";
import type { Visit } from "./visit.js";

/** A link from a page to a URL that failed, perhaps after redirects. */
export interface BrokenLink {
  /** As it was linked to. */
  url: string;
  referrer: string;
  status: number | undefined;
  error: string | undefined;
}

/** What {@link linkGraph} makes of a crawl. It is sorted by URL, so it does not depend on the order of the visits. */
export interface LinkGraph<Details = object> {
  /** A vertex for each HTML page that answered 200, by URL, and an edge for each pair of them that a link joins. */
  graph: Graph<Details>;
  /** Each pair of a page and a target that answered 400 or more, did not answer, or redirects for ever. */
  brokenLinks: BrokenLink[];
  /** The page that the start URL led to. */
  start: string;
}

/**
 * Collects the visits of a crawl into its link graph and its broken links. A link to a redirect counts as one to where
 * that leads. Self-links, and links to URLs that were not visited, are left out. It fails if `start`, where the
 * crawl began, led to no page.
 */
export function linkGraph<Details extends object = object>(
  start: string,
): Collector<Visit<Details>, LinkGraph<Details>> {
  return {
    open() {
      const visits = new PackedList<Visit<Details>>();
      return {
        add({ url, status, error, type, links, redirects, location, details }) {
          visits.add({ url, status, error, type, links, redirects, location, details });
        },
        async finish() {
          const site = new Site<Details>();
          for (const batch of visits.drain()) {
            for (const visit of batch) site.add(visit);
            await nextTurn();
          }
          return site.analyse(normalizeUrl(start) ?? start);
        },
      };
    },
  };
}

type Outcome = Pick<Visit, "status" | "error" | "type" | "location">;

const MAX_REDIRECTS = 20;
const PAGES_PER_TURN = 2048;
const NONE = -1;
/** Most URLs answer alike, and share this. */
const PAGE: Outcome = { status: 200, type: "text/html" };

/** Each URL is stored once and known by its number, so that a link costs four bytes. */
class Site<Details> {
  private readonly numbers = new Map<string, number>();
  private readonly urls: string[] = [];
  /** `undefined` for a URL that was linked to and not visited. */
  private readonly outcomes: (Outcome | undefined)[] = [];
  private readonly details: (Details | undefined)[] = [];
  /** Where each page's run in `links` starts. It ends with `NONE`. */
  private readonly firstLinks: number[] = [];
  private links = new Int32Array(1024);
  private linkCount = 0;

  add({ url, status, error, type, location, details, links, redirects = [] }: Visit<Details>): void {
    const place = this.numberOf(url);
    for (const from of redirects) if (from !== url) this.outcomes[this.numberOf(from)] = { location: url };
    const isUsual = status === PAGE.status && type === PAGE.type;
    this.outcomes[place] = isUsual ? PAGE : { status, error, type, location };
    if (!this.isPage(place)) return;
    this.details[place] = details;
    this.firstLinks[place] = this.linkCount;
    for (const link of links) this.addLink(this.numberOf(link));
    this.addLink(NONE);
  }

  async analyse(start: string): Promise<LinkGraph<Details>> {
    const { urls, links, outcomes } = this;
    const landing = this.landing(start);
    const pages = [...urls.keys()].filter((place) => this.isPage(place)).sort((a, b) => compareText(urls[a], urls[b]));
    const builder = Graph.builder<Details>();
    for (const page of pages) builder.addVertex(urls[page], this.details[page]);
    const brokenLinks: BrokenLink[] = [];
    const lastReferrers = new Int32Array(urls.length).fill(NONE);

    for (const [done, page] of pages.entries()) {
      if (done % PAGES_PER_TURN === 0) await nextTurn();
      lastReferrers[page] = page;
      for (let at = this.firstLinks[page]; links[at] !== NONE; at++) {
        const end = this.destination(links[at]);
        const leadsToPage = end !== NONE && this.isPage(end);
        const target = leadsToPage ? end : links[at];
        if (lastReferrers[target] === page) continue;
        lastReferrers[target] = page;
        const { status, error }: Outcome = end === NONE ? { error: "too many redirects" } : (outcomes[end] ?? {});
        if (leadsToPage) builder.addEdge(urls[page], urls[target]);
        else if (error !== undefined || (status ?? 0) >= 400) {
          brokenLinks.push({ url: urls[target], referrer: urls[page], status, error });
        }
      }
    }
    // The sort is stable, so the referrers of each URL stay in order.
    brokenLinks.sort((a, b) => compareText(a.url, b.url));
    return { graph: builder.build(), brokenLinks, start: landing };
  }

  private landing(start: string): string {
    const end = this.destination(this.numberOf(start));
    if (end !== NONE && this.isPage(end)) return this.urls[end];
    const why = end === NONE ? "it redirects for ever" : whyNoPage(this.outcomes[end]);
    throw new WebError("NO_START_PAGE", start, `the crawl has no HTML page to start from: ${why}`);
  }

  /** The end of the redirects from here, as far as they were visited, or `NONE` if they have none. */
  private destination(place: number): number {
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const location = this.outcomes[place]?.location;
      const next = location === undefined ? undefined : this.numbers.get(location);
      if (next === undefined || this.outcomes[next] === undefined) return place;
      place = next;
    }
    return NONE;
  }

  private isPage(place: number): boolean {
    const outcome = this.outcomes[place];
    return outcome?.status === 200 && isHtml(outcome.type ?? "");
  }

  private numberOf(url: string): number {
    let place = this.numbers.get(url);
    if (place === undefined) {
      this.numbers.set(url, (place = this.urls.push(url) - 1));
      this.outcomes.push(undefined);
      this.details.push(undefined);
      this.firstLinks.push(NONE);
    }
    return place;
  }

  private addLink(target: number): void {
    if (this.linkCount === this.links.length) {
      const before = this.links;
      (this.links = new Int32Array(2 * before.length)).set(before);
    }
    this.links[this.linkCount++] = target;
  }
}

function whyNoPage(outcome: Outcome | undefined): string {
  if (!outcome) return "it was not requested. Does robots.txt disallow it?";
  const { status, type, error, location } = outcome;
  if (location !== undefined)
    return `it redirects to ${redact(location)}, which was not requested. Start there instead`;
  return error ?? `it answered ${status}${status === 200 ? ` with ${type || "no type"}` : ""}`;
}
