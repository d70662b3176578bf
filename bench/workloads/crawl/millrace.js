import { flow, run } from "millrace";
import { webClient } from "millrace/web";
import { report } from "./report.js";

const start = process.argv[2];
const web = webClient({ scope: start });

const page = flow("page")
  .step("fetch", web.fetchPage)
  .mapDispatch(
    ({ links }) => links,
    () => page,
  )
  .filter("html", ({ status, type }) => status === 200 && type === "text/html")
  .step("keep", ({ url, links }) => [url, links]);
const crawl = flow("crawl").gather((url) => [url], page, { distinctBy: (url) => url });

report(new Map(await run(crawl, start)));
