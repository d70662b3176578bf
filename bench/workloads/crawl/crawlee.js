import { CheerioCrawler, Configuration, log, LogLevel } from "@crawlee/cheerio";
import { report } from "./report.js";

const start = process.argv[2];
const origin = `${new URL(start).origin}/`;
const linksByPage = new Map();
const seen = new Set([start]);
log.setLevel(LogLevel.OFF);

// Faster than the defaults: nothing on disk, no ramp-up, no sessions, no retries of what is not HTML, and links made
// distinct before they reach the queue, which `enqueueLinks` leaves to the queue.
const crawler = new CheerioCrawler(
  {
    minConcurrency: 8,
    maxConcurrency: 8,
    useSessionPool: false,
    persistCookiesPerSession: false,
    maxRequestRetries: 0,
    async requestHandler({ $, request, response, contentType, addRequests }) {
      if (response.statusCode !== 200 || contentType.type !== "text/html") return;
      const links = new Set();
      for (const { attribs } of $("a[href]")) {
        const link = URL.parse(attribs.href, request.loadedUrl)?.href.split("#")[0];
        if (link?.startsWith(origin)) links.add(link);
      }
      linksByPage.set(request.loadedUrl, links);
      const fresh = [...links].filter((link) => !seen.has(link) && seen.add(link));
      if (fresh.length > 0) await addRequests(fresh.map((url) => ({ url, uniqueKey: url })));
    },
  },
  new Configuration({ persistStorage: false }),
);

await crawler.run([start]);
report(linksByPage);
