import { deepStrictEqual, ok } from "node:assert";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { once } from "node:events";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

const SITE = process.env.MILLRACE_SQLITE_DOC ?? "/usr/share/doc/sqlite3";
const script = (name) => fileURLToPath(new URL(`crawl/${name}.js`, import.meta.url));

/** Serves the site from memory, so that the server takes as little as it can from the crawler. */
async function serveSite(defer) {
  const entries = readdirSync(SITE, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map(({ parentPath, name }) => join(parentPath, name));
  const files = new Map(paths.map((path) => [path, readFileSync(path)]));
  const server = createServer((request, response) => {
    const path = join(SITE, new URL(request.url, "http://site").pathname);
    const type = extname(path) === ".html" ? "text/html; charset=utf-8" : "application/octet-stream";
    response.writeHead(files.has(path) ? 200 : 404, { "content-type": type }).end(files.get(path));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/index.html`;
}

/** Times a script from spawn to exit. It reports its own peak memory. */
const wholeProcess =
  (name) =>
  ({ url }) => ({
    run: () => JSON.parse(execFileSync(process.execPath, [script(name), url], { encoding: "utf8" })),
    metrics: ({ peakMemory }) => ({ peakMemory }),
  });

let agreed;

export default {
  name: "crawl",
  title: "Debian's sqlite3-doc on loopback, 8 requests at once, whole process: count its pages and links",
  skip: () => !existsSync(join(SITE, "index.html")) && "install sqlite3-doc, or set MILLRACE_SQLITE_DOC to its folder",
  setUp: async ({ defer }) => ({ url: await serveSite(defer) }),
  /** The counts differ between versions of the site, so the sides check each other. */
  check({ pages, links }) {
    ok(pages >= 500, `only ${pages} pages`);
    deepStrictEqual({ pages, links }, (agreed ??= { pages, links }));
  },
  targets: [{ better: 5 }, { better: 2, metric: "peakMemory" }],
  sides: { millrace: wholeProcess("millrace"), crawlee: wholeProcess("crawlee") },
};
