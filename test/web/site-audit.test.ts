import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { run } from "millrace";
import { readCsv } from "millrace/files";
import { readGraph } from "millrace/graph";
import { expect, it } from "vitest";
import audit from "../../examples/site-audit.js";
import { html, itemsOf, linksTo, redirect, reply, serve, stayOnLoopback, temporaryFolder } from "./support.js";

stayOnLoopback();
const GIT_DOC = process.env.MILLRACE_GIT_DOC;
const FILES = ["pages.csv", "broken-links.csv", "site.gexf"];

async function inPlace(url: string, more = {}) {
  const out = temporaryFolder();
  const result = await run(audit, { url, out, ...more }, { threads: 0 });
  const rows = async (name: string) => itemsOf(readCsv(join(out, name)));
  return { result, out, pages: await rows("pages.csv"), broken: await rows("broken-links.csv") };
}

function onCommandLine(...args: string[]) {
  const child = spawn(process.execPath, ["dist/cli.js", "run", "examples/site-audit.ts", ...args]);
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  const result = () => ended.then(([stdout, stderr]) => (stdout ? JSON.parse(stdout) : stderr));
  return { child, result };
}

it("ranks pages, follows redirects within the origin, and lists each referrer of a broken link", async () => {
  const outside = await serve({ "*": "" });
  const { url, paths } = await serve({
    "/robots.txt": reply(200, {}, "User-agent: *\nDisallow: /private"),
    "/": `<title>=Home</title>${linksTo("a", "a#part", "#top", "old", "gone", "private", "away", "logo.png", outside.url)}`,
    "/a": linksTo("/", "gone", "gone#again", "deep/", "loop", "moved", "drop", "sneak"),
    "/old": redirect("/a", 301),
    "/deep/": linksTo("../old"),
    "/moved": redirect("/gone"),
    "/loop": redirect("/loop"),
    "/away": redirect(outside.url),
    "/sneak": redirect("/private"),
    "/drop": (response) => response.destroy(),
    "/logo.png": html(linksTo("no"), "image/png"),
  });
  const { result, pages, broken, out } = await inPlace(url);

  expect(result).toMatchObject({ pages: 3, links: 4, brokenLinks: 5 });
  const short = (whole: string) => whole.slice(url.length);
  expect(pages.map((page) => [short(page.url), page.title, page.depth, page.linksIn])).toEqual([
    ["/a", "", "1", "2"],
    ["/", "'=Home", "0", "1"],
    ["/deep/", "", "2", "1"],
  ]);
  expect(pages.reduce((sum, { rank }) => sum + Number(rank), 0)).toBeCloseTo(1);
  expect(broken.map((link) => [short(link.url), short(link.referrer), link.status || link.error])).toEqual([
    ["/drop", "/a", expect.stringContaining("closed")],
    ["/gone", "/", "404"],
    ["/gone", "/a", "404"],
    ["/loop", "/a", "too many redirects"],
    ["/moved", "/a", "404"],
  ]);
  const graph = await readGraph(join(out, "site.gexf"));
  expect([graph.edgeCount, graph.vertex(`${url}/deep/`).get("depth")]).toEqual([4, 2]);
  const requested = paths().filter((path) => path !== "/drop");
  expect(requested).toHaveLength(new Set(requested).size);
  expect(requested).not.toContain("/private");
  expect(outside.hits).toEqual([]);
});

it.each(["", "/", "/#top", "/docs", "/docs/", "/docs/#top"])(
  "fetches the start page once, given as %j",
  async (start) => {
    const links = linksTo("/", "/#top", "/docs", "/docs/", "/docs/#top");
    const { url, paths } = await serve({ "/": links, "/docs": redirect("/docs/", 301), "/docs/": links });
    const { result, pages } = await inPlace(url + start);
    expect(paths().sort()).toEqual(["/", "/docs", "/docs/", "/robots.txt"]);
    expect(result).toMatchObject({ pages: 2, links: 2, brokenLinks: 0 });
    expect(pages.find(({ depth }) => depth === "0")!.url).toBe(url + (start.includes("docs") ? "/docs/" : "/"));
  },
);

it("stops at maxPages on an endless site, and keeps to its rate", async () => {
  const { url, hits } = await serve({
    "*": (response, request) => html(linksTo(`${request.url}a`, `${request.url}b`))(response, request, 1),
  });
  const started = performance.now();
  const { result } = await inPlace(url, { maxPages: "10", rate: "25" });
  expect(result).toMatchObject({ pages: 10, links: 9, brokenLinks: 0 });
  expect(hits).toHaveLength(11);
  expect(hits[10].at - started).toBeGreaterThanOrEqual(400);
});

it("stops at maxDepth", async () => {
  const { url } = await serve({
    "*": (response, request) => html(linksTo(`${request.url}a`, `${request.url}b`))(response, request, 1),
  });
  expect((await inPlace(url, { maxDepth: "2" })).result).toMatchObject({ pages: 7, links: 6 });
});

it("says why it cannot start", async () => {
  const { url } = await serve({
    "/robots.txt": reply(200, {}, "User-agent: *\nDisallow: /no"),
    "/": redirect("http://127.0.0.1:1/"),
  });
  await expect(inPlace(url)).rejects.toThrow("redirects to http://127.0.0.1:1/");
  await expect(inPlace(`${url}/gone`)).rejects.toThrow("answered 404");
  await expect(inPlace(`${url}/no`)).rejects.toThrow("robots.txt");
});

it("writes its files without crawling again, when resumed after it could not", async () => {
  const { url, hits } = await serve({ "/": linksTo("a", "gone"), "/a": linksTo("/") });
  const folder = temporaryFolder();
  const out = join(folder, "out");
  const attempt = () => run(audit, { url, out }, { threads: 0, journal: join(folder, "run.db") });
  writeFileSync(out, "a file in the way");
  await expect(attempt()).rejects.toThrow("cannot write");
  rmSync(out);
  hits.length = 0;
  expect(await attempt()).toEqual({ pages: 2, links: 2, brokenLinks: 1 });
  expect(hits).toEqual([]);
});

it.skipIf(!GIT_DOC)("audits git-doc 2.39.5, and writes the same files when killed halfway", async () => {
  let onRequest = () => {};
  const { url, hits } = await serve({
    "*": async (response, { url: path = "" }) => {
      onRequest();
      const body = await readFile(join(GIT_DOC!, decodeURIComponent(path))).catch(() => undefined);
      response
        .writeHead(body ? 200 : 404, { "content-type": path.endsWith(".html") ? "text/html" : "text/plain" })
        .end(body);
    },
  });
  const [whole, resumed] = [temporaryFolder(), temporaryFolder()];
  const counts = { pages: 218, links: 1590, brokenLinks: 2 };
  expect(await onCommandLine(`url=${url}/index.html`, `out=${whole}`).result()).toMatchObject(counts);

  const requests = hits.splice(0).length;
  const args = [`url=${url}/index.html`, `out=${resumed}`, "--journal", join(resumed, "run.db")];
  const doomed = onCommandLine(...args);
  onRequest = () => void (hits.length === 110 && doomed.child.kill("SIGKILL"));
  await doomed.result();
  expect(doomed.child.signalCode).toBe("SIGKILL");
  onRequest = () => {};
  hits.length = 0;

  expect(await onCommandLine(...args).result()).toMatchObject(counts);
  expect(hits.length).toBeLessThan(requests);
  for (const name of FILES)
    expect(readFileSync(join(resumed, name), "utf8")).toBe(readFileSync(join(whole, name), "utf8"));
});
