// Hosts that are "public" exist only in a stubbed resolver, and are answered by a proxy on loopback.
import { flow, run, toArray, type Flow } from "millrace";
import { select, webClient, type Page, type WebOptions } from "millrace/web";
import { describe, expect, it, vi } from "vitest";
import { each, itemsOf, linksTo, redirect, reply, resolver, serve, serveProxy, stayOnLoopback } from "./support.js";

const stopped = stayOnLoopback();
/** From a range that is kept for documentation. */
const PUBLIC = "203.0.113.7";
const lookup = resolver({
  "site.test": PUBLIC,
  "inner.test": "127.0.0.1",
  "lan.test": "10.1.2.3",
  localhost: "127.0.0.1",
});

function crawl(options: WebOptions, linksOf = (page: Page) => page.links) {
  const { fetchPage } = webClient(options);
  const page: Flow<string, Page> = flow<string>("page")
    .step("fetch", fetchPage)
    .mapDispatch(linksOf, () => page);
  return flow<string>("crawl").gather((url) => [url], page, { distinctBy: (url) => url, onError: toArray() });
}

const PRIVATE_HOSTS = [
  ...["inner.test", "lan.test", "localhost", "app.localhost.", "127.0.0.1", "0x7f.1", "2130706433", "0.0.0.0"],
  ...["10.0.0.1", "172.31.0.1", "192.168.0.1", "100.64.0.1", "169.254.7.7"],
  ...["[::1]", "[::]", "[::ffff:127.0.0.1]", "[64:ff9b::10.0.0.1]", "[fd12::1]", "[fe80::1]"],
];

describe("a page on a public host", () => {
  it.each(PRIVATE_HOSTS)("cannot redirect to %s", async (host) => {
    const proxy = await serveProxy({ "http://site.test/": redirect(`http://${host}/`), "*": "secret" });
    const { fetchPage, fetchJson } = webClient({ proxy: proxy.url, lookup });
    await expect(fetchPage("http://site.test/")).rejects.toMatchObject({ code: "PRIVATE_ADDRESS" });
    await expect(fetchJson("http://site.test/")).rejects.toMatchObject({ code: "PRIVATE_ADDRESS" });
    expect(proxy.paths()).toEqual(["http://site.test/", "http://site.test/"]);
  });

  it("cannot link to a private address, however the link is read", async () => {
    const links = linksTo("/more", ...PRIVATE_HOSTS.map((host) => `http://${host}/`));
    for (const linksOf of [undefined, (page: Page) => select(page, "a").map(({ link }) => link!)]) {
      const proxy = await serveProxy({ "http://site.test/": links, "*": "" });
      const { failures } = await run(crawl({ proxy: proxy.url, lookup }, linksOf), "http://site.test/");
      expect(proxy.paths()).toEqual(["http://site.test/", "http://site.test/more"]);
      expect(new Set(failures.map(({ error }) => (error.cause as any).code))).toEqual(new Set(["PRIVATE_ADDRESS"]));
    }
  });

  it("gives no link that a later process, which never saw the page, would follow to a private address", async () => {
    const proxy = await serveProxy({
      "http://site.test/": linksTo(...PRIVATE_HOSTS.map((host) => `http://${host}/`)),
      "*": "",
    });
    const { fetchPage } = webClient({ proxy: proxy.url, lookup });
    const { links } = await fetchPage("http://site.test/");
    expect(links).toEqual(["http://inner.test/", "http://lan.test/"]);
    for (const link of links) await expect(each(fetchPage, [link])).rejects.toThrow("private address");
    expect(proxy.hits).toHaveLength(1);
  });

  it("cannot name a private sitemap", async () => {
    const proxy = await serveProxy({
      "http://site.test/robots.txt": reply(200, {}, "Sitemap: http://127.0.0.1/map.xml"),
      "*": "",
    });
    const { readSitemap } = webClient({ proxy: proxy.url, lookup });
    await expect(itemsOf(readSitemap("http://site.test/"))).rejects.toMatchObject({ code: "PRIVATE_ADDRESS" });
    expect(proxy.hits).toHaveLength(1);
  });

  it("cannot move its own name to a private address", async () => {
    let address = PUBLIC;
    const proxy = await serveProxy({
      "*": (response) => {
        address = "127.0.0.1";
        vi.setSystemTime(Date.now() + 3_600_000);
        response.writeHead(200, { "content-type": "text/html" }).end(linksTo("/next"));
      },
    });
    const options = { proxy: proxy.url, lookup: resolver({ "site.test": () => [address] }) };
    const { failures } = await run(crawl(options), "http://site.test/").finally(() => vi.useRealTimers());
    expect(failures).toMatchObject([{ error: { cause: { code: "PRIVATE_ADDRESS" } } }]);
    expect(proxy.hits).toHaveLength(1);
  });

  it("gets no connection to the private one of its addresses", async () => {
    const { port, hits } = await serve({ "*": "secret" });
    const { fetchPage } = webClient({ lookup: resolver({ "site.test": () => ["127.0.0.1", PUBLIC] }) });
    await expect(fetchPage(`http://site.test:${port}/`)).rejects.toThrow("stopped a connection");
    expect(stopped.splice(0)).toEqual([PUBLIC]);
    expect(hits).toEqual([]);
  });
});

describe("a private host", () => {
  it("is reached if the run's input names it, or allowPrivate does, or an API call does", async () => {
    const { port } = await serve({ "/": linksTo("/a"), "/a": "1" });
    const url = `http://inner.test:${port}/a`;
    expect((await run(crawl({ lookup }), `http://inner.test:${port}/`)).results).toHaveLength(2);
    await expect(each(webClient({ lookup }).fetchPage, [url])).rejects.toThrow('allowPrivate: ["inner.test"]');
    expect(await each(webClient({ lookup, allowPrivate: ["inner.test"] }).fetchPage, [url])).toMatchObject([
      { text: "1" },
    ]);
    expect(await each(webClient({ lookup }).fetchJson, [url])).toMatchObject([{ data: 1 }]);
  });

  it("is never reached with allowPrivate: false", async () => {
    const { url, hits } = await serve({ "*": "" });
    await expect(webClient({ allowPrivate: false }).fetchJson(url)).rejects.toMatchObject({ code: "PRIVATE_ADDRESS" });
    expect(hits).toEqual([]);
  });
});

describe("a proxy", () => {
  it("carries requests, with its credentials, for names that only it can resolve", async () => {
    const site = await serve({ "/": "through" });
    const proxy = await serveProxy({}, site.port);
    const { fetchPage } = webClient({ proxy: proxy.url.replace("//", "//me:pass@"), lookup });
    expect((await fetchPage("http://unknown.test/")).text).toBe("through");
    expect(proxy.hits[0].headers).toMatchObject({
      host: "unknown.test",
      "proxy-authorization": `Basic ${btoa("me:pass")}`,
    });
  });

  it("is asked for a tunnel for HTTPS", async () => {
    const proxy = await serveProxy({});
    const asked: unknown[] = [];
    proxy.server.on("connect", ({ url }, socket) => (asked.push(url), socket.end("HTTP/1.1 403 No\r\n\r\n")));
    const failure = webClient({ proxy: proxy.url, lookup }).fetchPage("https://site.test/");
    await expect(failure).rejects.toMatchObject({ code: "CONNECTION_FAILED", message: expect.stringContaining("403") });
    expect(asked).toEqual(["site.test:443"]);
  });

  it("comes from the environment, except for loopback and NO_PROXY", async () => {
    const [site, proxy] = [await serve({ "*": "direct" }), await serveProxy({ "*": "proxied" })];
    vi.stubEnv("HTTP_PROXY", proxy.url).stubEnv("NO_PROXY", "inner.test");
    const { fetchPage } = webClient({ lookup });
    expect((await fetchPage("http://site.test/")).text).toBe("proxied");
    expect((await fetchPage(site.url)).text).toBe("direct");
    expect((await fetchPage(`http://inner.test:${site.port}/`)).text).toBe("direct");
  });
});
