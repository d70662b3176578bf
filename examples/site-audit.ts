// Crawls one origin, ranks its pages and finds its broken links.
//
//   millrace run examples/site-audit.ts url=https://example.com out=audit [maxPages=500] [maxDepth=3] [rate=5]
//
// Writes pages.csv, broken-links.csv and site.gexf, for Gephi. `maxPages` caps the URLs tried, `maxDepth` the links and
// redirects from the start, `rate` the requests a second, and `concurrency` those at once. With `--journal` it resumes.
import { join } from "node:path";
import { flow, type Context, type Flow } from "millrace";
import { writeCsv } from "millrace/files";
import { breadthFirst, pageRank, runProcessor, writeGraph, type Graph } from "millrace/graph";
import { linkGraph, normalizeUrl, parseVisit, webClient, WebError, type LinkGraph, type Visit } from "millrace/web";
import { z } from "zod";

const Params = z.object({
  url: z.url({ protocol: /^https?$/ }),
  out: z.string().min(1),
  maxPages: z.coerce.number().int().positive().optional(),
  maxDepth: z.coerce.number().int().nonnegative().optional(),
  concurrency: z.coerce.number().int().positive().optional(),
  rate: z.coerce.number().positive().optional(),
});
type Params = z.infer<typeof Params>;

// A redirect is not followed but dispatched, like a link, so that no URL is requested twice.
const web = webClient(({ url, rate, concurrency }: Params) => ({
  concurrency,
  scope: url,
  robots: true,
  rate: rate ? { count: 1, perMs: 1000 / rate } : undefined,
  maxRedirects: 0,
  download: "html",
  links: false,
}));

const page: Flow<string, Visit> = flow<string>("page")
  .filter("robots.txt", web.isAllowed, { pure: true })
  .step("fetch", web.fetchPage)
  .step("parse", parseVisit, { pure: true })
  .recover("no answer", ({ cause }, url) => ({ url, error: (cause as Error).message, links: [] }), {
    when: ({ cause, node }) => cause instanceof WebError && node!.endsWith("fetch"),
  })
  .mapDispatch(
    ({ links }) => links,
    () => page,
  );

async function rank({ site }: { site: LinkGraph }, { signal }: Context) {
  const ranked = await runProcessor(pageRank(), site.graph, { signal });
  return runProcessor(breadthFirst({ source: site.start }), ranked, { signal });
}

function* byRank({ graph }: { graph: Graph }) {
  for (const page of [...graph.vertices()].sort((a, b) => Number(b.get("rank")) - Number(a.get("rank")))) {
    yield { url: page.id, ...page.properties, linksIn: page.inDegree, linksOut: page.outDegree };
  }
}

const csv =
  (name: string, columns: string[]) =>
  ({ out }: Params) =>
    writeCsv(join(out, name), { columns });
const pagesCsv = csv("pages.csv", ["url", "title", "rank", "depth", "linksIn", "linksOut"]);
const brokenCsv = csv("broken-links.csv", ["url", "referrer", "status", "error"]);

export default flow("audit", { input: Params })
  .gather(({ url }) => [normalizeUrl(url)!], page, {
    distinctBy: (url) => url,
    maxItems: ({ maxPages = Infinity }) => maxPages,
    maxDepth: ({ maxDepth = Infinity }) => maxDepth,
    into: ({ url }) => linkGraph(url),
    pure: true,
    as: "site",
  })
  .step("rank", rank, { pure: true, as: "graph" })
  .forkJoin({
    pages: (f) => f.collect(byRank, pagesCsv),
    broken: (f) => f.collect(({ site }) => site.brokenLinks, brokenCsv),
    gephi: (f) => f.step("write", ({ graph, out }) => writeGraph(join(out, "site.gexf"), graph)),
    links: (f) => f.step("count", ({ graph }) => graph.edgeCount),
  })
  .step("totals", ({ pages, links, broken }) => ({ pages: pages.rows, links, brokenLinks: broken.rows }));
