import type { GraphBuilder } from "../graph/builder.js";
import { Graph } from "../graph/graph.js";
import type { Vertex } from "../graph/vertex.js";
import type { Collector } from "../index.js";
import { isHtml } from "./responses.js";
import { compareText } from "./url.js";

/** What a crawl learnt of one URL. A `Page` is one, but its text is best left behind. */
export interface Visit<Details = object> {
  readonly url: string;
  /** Left out if there was no response. */
  readonly status?: number;
  /** Why there was no response. */
  readonly error?: string;
  readonly type?: string;
  readonly links?: readonly string[];
  readonly redirects?: readonly string[];
  readonly location?: string;
  /** Properties for the page's vertex, such as its title. */
  readonly details?: Details;
}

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
  /** Where the `start` URL led: a vertex of the graph if it is a page. */
  start: Pick<Visit, "url" | "status" | "error" | "type" | "location"> | undefined;
}

type Outcome<Details> = Omit<Visit<Details>, "url" | "links" | "redirects">;

const MAX_REDIRECTS = 20;

/**
 * Collects the visits of a crawl into its link graph and its broken links. A link to a redirect counts as one to where
 * that leads. Self-links, and links to URLs that were not visited, are left out.
 */
export function linkGraph<Details extends object = object>(
  start?: string,
): Collector<Visit<Details>, LinkGraph<Details>> {
  return {
    open() {
      // Every URL is stored once, and a link costs eight bytes.
      const crawl = Graph.builder<Outcome<Details>>();
      if (start !== undefined) crawl.addVertex(start);
      return { add: (visit) => addVisit(crawl, visit), finish: () => analyse(crawl.build(), start) };
    },
  };
}

function addVisit<Details>(crawl: GraphBuilder<Outcome<Details>>, visit: Visit<Details>): void {
  const { url, status, error, type, location, details, links = [], redirects = [] } = visit;
  crawl.addVertex(url, { status, error, type, location, details });
  for (const from of redirects) if (from !== url) crawl.addVertex(from, { location: url });
  if (isPage(status, type)) for (const link of links) crawl.addEdge(url, link);
}

function isPage(status: number | undefined, type = ""): boolean {
  return status === 200 && isHtml(type);
}

function analyse<Details>(crawl: Graph<Outcome<Details>>, start: string | undefined): LinkGraph<Details> {
  type Place = Vertex<Outcome<Details>>;
  const holdsPage = (place: Place): boolean => isPage(place.get("status"), place.get("type"));
  const byUrl = (a: Place, b: Place): number => compareText(a.id as string, b.id as string);

  /** The end of the redirects from here, as far as they were visited, or `undefined` if they have none. */
  function destination(place: Place): Place | undefined {
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const location = place.get("location");
      const next = location !== undefined && crawl.has(location) ? crawl.vertex(location) : undefined;
      if (!next || (next.get("status") ?? next.get("error") ?? next.get("location")) === undefined) return place;
      place = next;
    }
    return undefined;
  }

  const pages = [...crawl.vertices()].filter(holdsPage).sort(byUrl);
  const builder = Graph.builder<Details>();
  for (const page of pages) builder.addVertex(page.id, page.get("details"));
  const brokenLinks: BrokenLink[] = [];
  for (const page of pages) {
    const seen = new Set([page.index]);
    const isNew = ({ index }: Place): boolean => seen.size < seen.add(index).size;
    for (const target of page.successors()) {
      const end = destination(target);
      const status = end?.get("status");
      const error = end ? end.get("error") : "too many redirects";
      if (end && holdsPage(end)) {
        if (isNew(end)) builder.addEdge(page.id, end.id);
      } else if ((error !== undefined || (status ?? 0) >= 400) && isNew(target)) {
        brokenLinks.push({ url: target.id as string, referrer: page.id as string, status, error });
      }
    }
  }
  // The sort is stable, so the referrers of each URL stay in order.
  brokenLinks.sort((a, b) => compareText(a.url, b.url));

  const first = start === undefined ? undefined : (destination(crawl.vertex(start)) ?? crawl.vertex(start));
  const { details: _details, ...outcome } = first?.properties ?? {};
  return { graph: builder.build(), brokenLinks, start: first && { url: first.id as string, ...outcome } };
}
