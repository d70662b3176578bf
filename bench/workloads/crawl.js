import { deepStrictEqual, ok } from "node:assert";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { shopFiles } from "./crawl/shop.js";

const script = (name) => fileURLToPath(new URL(`crawl/${name}.js`, import.meta.url));

/** spider-rs finds no links in a page that starts with an XML declaration, so every side gets the pages without it. */
function filesIn(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const read = (path) => Buffer.from(readFileSync(path, "latin1").replace(/^<\?xml .*?\?>\s*/, ""), "latin1");
  const paths = entries.map(({ parentPath, name }) => join(parentPath, name));
  return new Map(paths.map((path) => [`/${relative(folder, path)}`, read(path)]));
}

/** Serves the site from memory, so that the server takes as little as it can from the crawler. */
async function serveSite(files, defer) {
  const server = createServer((request, response) => {
    const path = new URL(request.url, "http://site").pathname;
    const type = path.endsWith(".html") ? "text/html; charset=utf-8" : "application/octet-stream";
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
    run: () => JSON.parse(execFileSync(process.execPath, [script(name), url], { encoding: "utf8", timeout: 60_000 })),
    metrics: ({ peakMemory }) => ({ peakMemory }),
  });

function crawl(name, site, loadFiles, skip) {
  let files;
  const agreed = {};
  const isPage = (url) => url.endsWith(".html") && files.has(new URL(url).pathname);
  return {
    name,
    group: "crawl",
    title: `${site} on loopback, 8 requests at once, whole process: count its pages and links`,
    skip,
    setUp: async ({ defer }) => ({ url: await serveSite((files = loadFiles()), defer) }),
    /** The counts differ between versions of a site, so the sides check each other. */
    check({ visited, pages = visited.filter(isPage).length, links }) {
      ok(pages >= 500, `only ${pages} pages`);
      deepStrictEqual(pages, (agreed.pages ??= pages));
      if (!visited) deepStrictEqual(links, (agreed.links ??= links));
    },
    targets: [
      { better: 5, against: "crawlee", label: "time" },
      { better: 0.8, against: "spider-rs", label: "time, beside a native crawler" },
      { better: 2, against: "crawlee", metric: "peakMemory", label: "peak memory" },
    ],
    sides: Object.fromEntries(["millrace", "crawlee", "spider-rs"].map((side) => [side, wholeProcess(side)])),
  };
}

function manual(name, debianPackage, variable, usualFolder) {
  const folder = process.env[variable] ?? usualFolder;
  const skip = () =>
    !existsSync(join(folder, "index.html")) && `install ${debianPackage}, or set ${variable} to its folder`;
  return crawl(name, `Debian's ${debianPackage}`, () => filesIn(folder), skip);
}

export default [
  manual("crawl-large-pages", "sqlite3-doc", "MILLRACE_SQLITE_DOC", "/usr/share/doc/sqlite3"),
  manual("crawl-small-pages", "postgresql-doc-15", "MILLRACE_POSTGRES_DOC", "/usr/share/doc/postgresql-doc-15/html"),
  crawl("crawl-shop", "A generated shop of 2,000 products", shopFiles),
];
