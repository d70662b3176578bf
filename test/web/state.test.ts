import { copyFileSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { flow, run } from "millrace";
import { fetchPage, webClient } from "millrace/web";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { sitemapJob } from "./fixtures/sitemap-job.js";
import { each, reply, resolver, serve, serveProxy, stayOnLoopback, temporaryFolder } from "./support.js";

stayOnLoopback();

describe("cookies", () => {
  const routes = {
    "/login": reply(302, { location: "/home", "set-cookie": ["id=7; Path=/", "x=1; Path=/x"] }),
    "*": "",
  };

  it("are kept for a run, across redirects, for their own host and path", async () => {
    const { port, hits } = await serve(routes);
    const lookup = resolver({ "a.test": "127.0.0.1", "b.test": "127.0.0.1" });
    const { fetchPage } = webClient({ cookies: true, lookup, allowPrivate: true });
    await each(fetchPage, [`http://a.test:${port}/login`, `http://a.test:${port}/x`, `http://b.test:${port}/`]);
    await each(fetchPage, [`http://a.test:${port}/`]);
    expect(hits.map(({ headers }) => headers.cookie)).toEqual([undefined, "id=7", "x=1; id=7", undefined, undefined]);
  });

  it("can be given to start with, and stay out of results", async () => {
    const { url, hits } = await serve(routes);
    const page = await webClient({ cookies: { [url]: "a=1; b=2" }, maxRedirects: 0 }).fetchPage(`${url}/login`);
    expect(hits[0].headers.cookie).toBe("a=1; b=2");
    expect(page.headers).not.toHaveProperty("set-cookie");
  });

  it("do not follow a redirect to another port", async () => {
    const other = await serve({ "*": "" });
    const { url } = await serve({ "/": reply(302, { location: other.url, "set-cookie": "id=7" }) });
    await webClient({ cookies: { [url]: "a=1" } }).fetchPage(url);
    expect(other.hits[0].headers.cookie).toBeUndefined();
  });

  it.each([true, "admin", "given"])("survive a resume, as %s", async (kind) => {
    const { url, hits } = await serve(routes);
    const journal = join(temporaryFolder(), "run.db");
    const crawl = (isBroken: boolean) => {
      const { fetchPage } = webClient({ cookies: kind === "given" ? { [url]: "id=0; a=1" } : kind });
      return flow<string>("crawl")
        .step("log in", fetchPage)
        .step("choose", () => (isBroken ? Promise.reject(new Error("crash")) : `${url}/secret`))
        .step("read", fetchPage);
    };
    await expect(run(crawl(true), `${url}/login`, { journal })).rejects.toThrow("crash");
    await run(crawl(false), `${url}/login`, { journal });
    expect(hits.map(({ path }) => path)).toEqual(["/login", "/home", "/secret"]);
    expect(hits[2].headers.cookie).toBe(kind === "given" ? "id=7; a=1" : "id=7");
  });

  it("of two clients need names under a journal", async () => {
    const { url, hits } = await serve(routes);
    const both = (one: string | true, two: string | true) =>
      run(
        flow<string>("both")
          .step("one", webClient({ cookies: one }).fetchPage)
          .step("two", webClient({ cookies: two }).fetchPage),
        `${url}/login`,
        { journal: join(temporaryFolder(), "run.db") },
      );
    await expect(both(true, true)).rejects.toThrow("Give each a name");
    await both("a", "b");
    expect(hits.at(-1)!.headers.cookie).toBeUndefined();
  });

  it("expire by Max-Age, however often they are used", async () => {
    const { url, hits } = await serve({
      "/set": reply(200, { "set-cookie": ["a=1; Max-Age=20", `b=2; Max-Age=${"9".repeat(30)}`, "c=3; Max-Age=0"] }),
      "/": (response) => response.end("", () => vi.setSystemTime(Date.now() + 8000)),
    });
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    await each(webClient({ cookies: true }).fetchPage, [`${url}/set`, url, url, url, url]);
    expect(hits.slice(1).map(({ headers }) => headers.cookie)).toEqual(["a=1; b=2", "a=1; b=2", "a=1; b=2", "b=2"]);
  });

  it("and a half-read sitemap resume from a journal of 0.1.0", async () => {
    const proxy = await serveProxy({
      "http://site.test/map.txt": [1, 2, 3].map((n) => `http://site.test/${n}`).join("\n"),
      "*": (response, { headers }) => response.end(headers.cookie),
    });
    const journal = join(temporaryFolder(), "run.db");
    copyFileSync(new URL("fixtures/sitemap-0.1.0.db", import.meta.url), journal);
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.UTC(2040, 0));
    onTestFinished(() => clock.mockRestore());
    const job = sitemapJob({ proxy: proxy.url, lookup: resolver({ "site.test": "127.0.0.1" }) });
    expect(await run(job, "http://site.test/map.txt", { journal })).toEqual(["first", "id=7", "id=7"]);
  });

  it("are not kept by default", async () => {
    const { url, hits } = await serve(routes);
    await fetchPage(`${url}/login`);
    expect(hits[1].headers.cookie).toBeUndefined();
  });
});

describe("the cache", () => {
  const FRESH = { "cache-control": "max-age=600" };
  const filesIn = (dir: string) =>
    readdirSync(dir, { recursive: true, encoding: "utf8" })
      .map((name) => join(dir, name))
      .filter((path) => statSync(path).isFile());

  it("answers a later run with the same page", async () => {
    const { url, hits } = await serve({
      "/": reply(200, { ...FRESH, "content-type": "text/html" }, Buffer.from("<a href=a>\xe9", "latin1")),
    });
    const cache = temporaryFolder();
    const first = await webClient({ cache }).fetchPage(url);
    expect(await webClient({ cache }).fetchPage(url)).toEqual({ ...first, cached: true });
    expect(hits).toHaveLength(1);
  });

  it("asks whether a page has changed", async () => {
    let version = "1";
    const { url } = await serve({
      "/": (response, { headers }) =>
        response.writeHead(headers["if-none-match"] === version ? 304 : 200, { etag: version }).end(version),
    });
    const { fetchPage } = webClient({ cache: temporaryFolder() });
    await fetchPage(url);
    expect(await fetchPage(url)).toMatchObject({ status: 200, text: "1", cached: true });
    version = "2";
    expect(await fetchPage(url)).toMatchObject({ status: 200, text: "2", cached: false });
  });

  it.each([
    [200, "max-age=60", undefined, 1],
    [200, "Max-Age=60", undefined, 1],
    [200, "private", undefined, 2],
    [200, "max-age=0", undefined, 2],
    [200, "no-store", undefined, 2],
    [200, "no-store", 60_000, 1],
    [200, "max-age=60", 0, 2],
    [403, "max-age=60", 60_000, 2],
  ])("for a %i with %s and maxAgeMs %s needs %i requests of two", async (status, control, maxAgeMs, requests) => {
    const { url, hits } = await serve({ "/": reply(status, { "cache-control": control }) });
    await each(webClient({ cache: { dir: temporaryFolder(), maxAgeMs } }).fetchPage, [url, url]);
    expect(hits).toHaveLength(requests);
  });

  it.each([undefined, 60_000])("forgets what a request changed, with maxAgeMs %s", async (maxAgeMs) => {
    let version = 0;
    const { url } = await serve({
      "*": (response, { method }) =>
        method === "GET"
          ? response.writeHead(200, FRESH).end(`${version}`)
          : response.writeHead(201, { location: "/b" }).end(`${++version}`),
    });
    const { fetchJson, fetchPage } = webClient({ cache: { dir: temporaryFolder(), maxAgeMs } });
    const read = async () => (await each(fetchJson, [`${url}/a`, `${url}/b`, `${url}/c`])).map(({ data }) => data);
    await read();
    await fetchPage({ url: `${url}/a`, method: "PUT" });
    expect(await read()).toEqual([1, 1, 0]);
  });

  it("does not keep an answer that a change overtook", async () => {
    let answerFirst = () => {};
    const { url, hits } = await serve({
      "/": (response, _, visit) =>
        visit === 1 ? (answerFirst = () => response.writeHead(200, FRESH).end("old")) : response.end("new"),
    });
    const { fetchPage } = webClient({ cache: temporaryFolder() });
    const job = flow("f").step("race", async (_, context) => {
      const first = fetchPage(url, context);
      await vi.waitFor(() => expect(hits).toHaveLength(1), 10_000);
      await fetchPage({ url, method: "PUT" }, context);
      answerFirst();
      await first;
      return (await fetchPage(url, context)).text;
    });
    expect(await run(job)).toBe("new");
  });

  it.each([{ "cache-control": "no-cache" }, { pragma: "no-cache" }])(
    "asks the server for a request with %j",
    async (headers) => {
      const { url } = await serve({ "/": (response, _, visit) => response.writeHead(200, FRESH).end(`${visit}`) });
      const pages = await each(webClient({ cache: temporaryFolder() }).fetchPage, [
        url,
        { url, headers },
        { url, headers },
        url,
      ]);
      expect(pages.map(({ text }) => text)).toEqual(["1", "2", "3", "3"]);
    },
  );

  it.each<Record<string, string>>([{ vary: "*" }, { vary: "accept, *" }, { age: "601" }])(
    "does not reuse a response with %j",
    async (headers) => {
      const { url, hits } = await serve({ "/": reply(200, { ...FRESH, ...headers }) });
      await each(webClient({ cache: temporaryFolder() }).fetchPage, [url, url]);
      expect(hits).toHaveLength(2);
    },
  );

  it("checks an entry with the server under a new cookie, and never gives it unasked", async () => {
    const { url, hits } = await serve({
      "/tagged": (response, { headers }) =>
        response.writeHead(headers["if-none-match"] ? 304 : 200, { ...FRESH, etag: '"1"' }).end("tea"),
      "/mine": (response, { headers }) => response.writeHead(200, FRESH).end(headers.cookie),
    });
    const cache = temporaryFolder();
    const night = (cookie: string) =>
      each(webClient({ cache, cookies: { [url]: cookie } }).fetchPage, [
        `${url}/tagged`,
        `${url}/mine`,
        `${url}/tagged`,
      ]);
    await night("id=1");
    expect(await night("id=2")).toMatchObject([{ text: "tea", cached: true }, { text: "id=2" }, { cached: true }]);
    expect(hits.slice(2)).toMatchObject([{ headers: { cookie: "id=2", "if-none-match": '"1"' } }, { path: "/mine" }]);
  });

  it("keeps within maxBytes by dropping what was used longest ago, and only its own files", async () => {
    const { url } = await serve({ "*": reply(200, FRESH, "x".repeat(10_000)) });
    const dir = temporaryFolder();
    writeFileSync(join(dir, "notes.txt"), "");
    const { fetchPage } = webClient({ cache: { dir, maxBytes: 100_000 } });
    const pages = await each(fetchPage, Array.from({ length: 40 }, (_, n) => [`${url}/often`, `${url}/${n}`]).flat());
    expect(pages.filter(({ cached }) => cached)).toHaveLength(39);
    expect(filesIn(dir).reduce((sum, path) => sum + statSync(path).size, 0)).toBeLessThanOrEqual(100_000);
    expect(filesIn(dir)).toContain(join(dir, "notes.txt"));
  });

  it("keeps users apart, stores no credential, and skips a POST", async () => {
    const { url, hits } = await serve({ "*": reply(200, { ...FRESH, "set-cookie": "id=secret" }) });
    const cache = temporaryFolder();
    const as = (authorization: string) => ({ url: `${url}/?key=secret`, headers: { authorization } });
    await each(webClient({ cache }).fetchPage, [
      as("secret1"),
      as("secret2"),
      as("secret1"),
      { ...as("secret1"), url: `${url}/other`, body: "" },
    ]);
    expect(hits.map(({ headers }) => headers.authorization)).toEqual(["secret1", "secret2", "secret1"]);
    expect(filesIn(cache).map((path) => readFileSync(path, "utf8").includes("secret"))).toEqual([false, false]);
  });

  it("takes a damaged file, or one without the body, for a miss", async () => {
    const { url } = await serve({ "/": reply(200, { ...FRESH, "content-type": "image/png" }, "bytes") });
    const cache = temporaryFolder();
    const all = webClient({ cache, download: "all" });
    await webClient({ cache }).fetchPage(url);
    expect(await all.fetchPage(url)).toMatchObject({ bytes: Buffer.from("bytes"), cached: false });
    for (const path of filesIn(cache)) truncateSync(path, statSync(path).size - 1);
    expect(await all.fetchPage(url)).toMatchObject({ bytes: Buffer.from("bytes"), cached: false });
  });
});
