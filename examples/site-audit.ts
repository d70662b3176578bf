// Crawls one origin, ranks its pages and finds its broken links.
//
//   millrace run examples/site-audit.ts url=https://example.com out=audit [maxPages=500] [rate=5] [--journal audit.db]
//
// Writes pages.csv, broken-links.csv and site.gexf, for Gephi. `maxPages` caps the URLs requested, and `rate` the
// requests a second.
import { join } from "node:path";
import { flow, stateful, type Context, type Flow } from "millrace";
import { writeCsv } from "millrace/files";
import { breadthFirst, pageRank, runProcessor, writeGraph, type Graph } from "millrace/graph";
import { linkGraph, normalizeUrl, summarizePage, webClient, WebError } from "millrace/web";
import type { LinkGraph, Page, Visit } from "millrace/web";
import { z } from "zod";

const Params = z.object({
  url: z.url({ protocol: /^https?$/ }),
  out: z.string().min(1),
  maxPages: z.coerce.number().int().positive().optional(),
  rate: z.coerce.number().positive().optional(),
});
type Params = z.infer<typeof Params>;
type Details = { title?: string };

// A redirect is not followed but dispatched, like a link, so that no URL is requested twice.
const web = webClient(({ url, rate }: Params) => ({
  scope: url,
  robots: true,
  rate: rate ? { count: 1, perMs: 1000 / rate } : undefined,
  maxRedirects: 0,
  download: "html",
  links: false,
}));

const spend = stateful(
  "count",
  () => ({ requests: 0 }),
  (spent, url: string, { params }) => (spent.requests++ < (params<Params>().maxPages ?? Infinity) ? url : undefined),
);

function parse(page: Page): Visit<Details> {
  const { url, status, type, location } = page;
  if (status !== 200) return { url, status, location, links: page.links };
  const { links, title } = summarizePage(page);
  const origin = `${new URL(url).origin}/`;
  return { url, status, type, links: links.filter((link) => link.startsWith(origin)), details: { title } };
}

const visit = flow<string>("visit")
  .step("fetch", web.fetchPage)
  .step("parse", parse, { offload: true, pure: true })
  .recover("unreachable", ({ cause }, url): Visit<Details> => ({ url, error: (cause as WebError).message }), {
    when: ({ cause }) => cause instanceof WebError,
  });

const page: Flow<string, Visit<Details>> = flow<string>("page")
  .filter("robots.txt", web.isAllowed, { pure: true })
  .step(spend)
  .filter("maxPages", (url) => url !== undefined, { pure: true })
  .call(visit)
  .mapDispatch(
    ({ links = [] }) => links,
    () => page,
  );

async function analyse({ graph, brokenLinks, start }: LinkGraph<Details>, { signal }: Context) {
  const { url, status, error, location } = start!;
  if (!graph.has(url)) {
    const answer = status === undefined ? "robots.txt disallows it" : `it answered ${status}`;
    throw new Error(
      error ?? `${url} is not an HTML page to start from: ${location ? `it redirects to ${location}` : answer}`,
    );
  }
  const ranked = await runProcessor(pageRank(), graph, { signal });
  return { graph: await runProcessor(breadthFirst({ source: url }), ranked, { signal }), brokenLinks };
}

function* byRank(graph: Graph) {
  const pages = [...graph.vertices()].sort((a, b) => Number(b.get("rank")) - Number(a.get("rank")));
  for (const page of pages)
    yield { url: page.id, ...page.properties, linksIn: page.inDegree, linksOut: page.outDegree };
}

const PAGE_COLUMNS = ["url", "title", "rank", "depth", "linksIn", "linksOut"];
const LINK_COLUMNS = ["url", "referrer", "status", "error"];

export default flow("audit", { input: Params })
  .step("start", ({ url, out }) => ({ home: normalizeUrl(url)!, out }))
  .gather(({ home }) => [home], page, {
    distinctBy: (url) => url,
    into: ({ home }) => linkGraph<Details>(home),
    pure: true,
    as: "site",
  })
  .step("analyse", async ({ site, out }, context) => ({ ...(await analyse(site, context)), out }), { pure: true })
  .forkJoin({
    pages: (f) =>
      f.collect(
        ({ graph }) => byRank(graph),
        ({ out }) => writeCsv(join(out, "pages.csv"), { columns: PAGE_COLUMNS }),
      ),
    broken: (f) =>
      f.collect(
        ({ brokenLinks }) => brokenLinks,
        ({ out }) => writeCsv(join(out, "broken-links.csv"), { columns: LINK_COLUMNS }),
      ),
    links: (f) =>
      f.step("gexf", ({ graph, out }) => writeGraph(join(out, "site.gexf"), graph).then(() => graph.edgeCount)),
  })
  .step("totals", ({ pages, links, broken }) => ({ pages: pages.rows, links, brokenLinks: broken.rows }));
