import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { exec } from "millrace/shell";
import { fetchJson, fetchPage, webClient } from "millrace/web";
import { describe, expect, it, vi } from "vitest";
import { each, itemsOf, reply, serve, stayOnLoopback, temporaryFolder } from "./support.js";

stayOnLoopback();

/** Answers with bytes that Node's own server would put right. */
const raw =
  (...lines: string[]): Parameters<typeof serve>[0][string] =>
  ({ socket }) =>
    socket!.write(lines.join("\r\n"));

describe("a response", () => {
  it.each([204, 304])("of %i may state the length of a body that it does not have", async (status) => {
    const { url, hits } = await serve({ "/": raw(`HTTP/1.1 ${status} X`, "content-length: 5", "", "") });
    expect(await fetchPage(url)).toMatchObject({ status, text: "" });
    expect(hits).toHaveLength(1);
  });

  it("of 304 keeps the type and the encoding of the cached body", async () => {
    const { url } = await serve({
      "/": (response, _, visit) =>
        visit === 1
          ? response.writeHead(200, { etag: "1", "content-type": "text/html" }).end("<a href=a>")
          : response.writeHead(304, { "content-type": "text/plain", "content-length": 10 }).end(),
    });
    const pages = await each(webClient({ cache: temporaryFolder() }).fetchPage, [url, url]);
    expect(pages[1]).toMatchObject({ cached: true, type: "text/html", links: [`${url}/a`] });
  });

  it("to HEAD has no body, whatever its headers say", async () => {
    const { url } = await serve({ "/": reply(200, { "content-length": "99999999999", "content-encoding": "gzip" }) });
    expect(await fetchJson({ url, method: "head" })).toMatchObject({ ok: true, data: undefined });
  });

  it("may follow early hints", async () => {
    const { url } = await serve({
      "/": (response) => (response.writeEarlyHints({ link: "</a>; rel=preload" }), response.end("1")),
    });
    const { data, headers } = await fetchJson(url);
    expect([data, headers.link]).toEqual([1, undefined]);
  });

  it("may end with its connection, unless it has promised more", async () => {
    const { url } = await serve({
      "/old": ({ socket }) => socket!.end("HTTP/1.0 200 OK\r\n\r\nall"),
      "/cut": ({ socket }) =>
        socket!.end("HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n3\r\nall\r\n"),
    });
    expect((await fetchPage(`${url}/old`)).text).toBe("all");
    const { fetchPage: once } = webClient({ retry: { attempts: 1 } });
    await expect(once(`${url}/cut`)).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  });

  it("may repeat a header that should come once", async () => {
    const { url } = await serve({ "/": reply(302, { location: ["/a", "/a"] }), "/a": "there" });
    expect((await fetchPage(url)).text).toBe("there");
  });

  it("may have 256 KiB of headers, as in a browser", async () => {
    const padded = (size: number) => reply(200, { pad: "x".repeat(size * 1024) });
    const { url } = await serve({ "/under": padded(255), "/over": padded(257) });
    expect((await fetchPage(`${url}/under`)).ok).toBe(true);
    await expect(fetchPage(`${url}/over`)).rejects.toThrow("Headers Overflow");
  });
});

it("one lost connection does not cost the others", async () => {
  const { url, sockets } = await serve({
    "/0": (response, _, visit) => (visit === 1 ? response.destroy() : response.end()),
    "*": (response) => sleep(2).then(() => response.end()),
  });
  const urls = Array.from({ length: 400 }, (_, n) => `${url}/${n}`);
  await each(webClient({ retry: { delayMs: 0 } }).fetchPage, urls, {});
  expect(sockets.opened).toBeLessThan(20);
});

it("a run keeps nothing of a connection that has closed", async () => {
  const { url } = await serve({ "*": reply(200, { connection: "close" }) });
  const program = `import { subscribe } from "node:diagnostics_channel";
    import { flow, run } from "millrace"; import { fetchJson } from "millrace/web";
    const sockets = [];
    subscribe("net.client.socket", ({ socket }) => sockets.push(new WeakRef(socket)));
    const kept = () => (gc(), [sockets.length, sockets.filter((each) => each.deref()).length]);
    const job = flow("f").mapJoin(() => Array(100).fill("${url}"), fetchJson, { concurrency: 1 }).step("kept", kept);
    console.log(JSON.stringify(await run(job)));`;
  const { stdout } = await exec([process.execPath, "--expose-gc", "--input-type=module", "-e", program]);
  const [opened, kept] = JSON.parse(stdout);
  expect(opened).toBe(100);
  expect(kept).toBeLessThan(10);
});

describe("a request", () => {
  const echo = () => serve({ "*": async (response, request) => response.end(await text(request)) });

  it("takes Headers, a Map and URLSearchParams", async () => {
    const { url, hits } = await echo();
    const pairs = new URLSearchParams("a=1&a=2");
    const { fetchPage } = webClient({ scope: url, headers: new Map([["X-A", "1"]]) });
    const page = await fetchPage({ url, headers: new Headers({ "X-B": "2" }), query: pairs, form: pairs });
    expect(hits[0]).toMatchObject({ path: "/?a=1&a=2", headers: { "x-a": "1", "x-b": "2" } });
    expect(page.text).toBe("a=1&a=2");
  });

  it("sends back a BigInt as the number that it was", async () => {
    const { url } = await echo();
    const json = { id: 2n ** 63n, tags: new Set([1]) };
    expect((await fetchJson({ url, json })).data).toEqual({ id: 2n ** 63n, tags: [1] });
  });

  it.each([
    { body: { a: 1 } },
    { query: { a: { b: 1 } } },
    { query: "a=1" },
    { json: { a() {} } },
    { body: "", json: 1 },
  ])("is refused, and not sent as something else, with %j", async (details) => {
    const { url, hits } = await echo();
    await expect(fetchPage({ url, ...(details as object) })).rejects.toMatchObject({ code: "INVALID_REQUEST" });
    expect(hits).toEqual([]);
  });
});

describe("a client's own headers", () => {
  const headers = { authorization: "secret" };

  it("need a scope, so that no link can lead them to a stranger", () => {
    expect(() => webClient({ headers })).toThrow('header "authorization" needs a scope');
  });

  it("do not go to a sitemap outside it", async () => {
    const { url, hits } = await serve({ "*": "<urlset/>" });
    await itemsOf(webClient({ headers, scope: "http://a.test" }).readSitemap(`${url}/map.xml`));
    expect(hits[0].headers.authorization).toBeUndefined();
  });
});

it("a proxy variable that is no URL is named and not shown, and does not stop a request to loopback", async () => {
  vi.stubEnv("HTTP_PROXY", "me:secret@127.0.0.1:1");
  const { url } = await serve({ "/": "" });
  expect((await fetchPage(url)).ok).toBe(true);
  const lookup = (_name: string, _options: object, callback: any) => callback(new Error("no such name"));
  const error = await webClient({ lookup })
    .fetchPage("http://a.test")
    .catch((error) => error);
  expect(error.message).toMatch(/^http:\/\/a.test\/: HTTP_PROXY/);
  expect(error.message).not.toContain("secret");
});
