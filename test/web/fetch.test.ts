import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { flow, run, start } from "millrace";
import { fetchJson, fetchPage, webClient, WebError } from "millrace/web";
import { describe, expect, it, vi } from "vitest";
import { each, html, linksTo, redirect, reply, serve, stayOnLoopback } from "./support.js";

stayOnLoopback();
const once = webClient({ retry: { attempts: 1 } });

describe("fetchPage", () => {
  it("serves as a step's function, a node, a child, a recovery and a plain function", async () => {
    const { url } = await serve({ "/": linksTo("a") });
    const failing = flow<string>("f").step("fail", () => Promise.reject(new Error("no")));
    const pages = [
      await run(flow<string>("f").step("fetch", fetchPage), url),
      await run(flow<string>("f").step(fetchPage), url),
      await run(failing.recover("again", fetchPage), url),
      ...(await run(
        flow<string[]>("f").mapJoin((urls) => urls, fetchPage),
        [url],
      )),
      await fetchPage(new URL(url)),
    ];
    for (const page of pages) {
      expect(page).toMatchObject({ url: `${url}/`, status: 200, ok: true, type: "text/html", links: [`${url}/a`] });
      expect(structuredClone(page)).toStrictEqual(page);
    }
  });

  it("gives a 404 as data, and does not follow its links", async () => {
    const { url, hits } = await serve({ "/": reply(404, { "content-type": "text/html" }, linksTo("a")) });
    expect(await fetchPage(url)).toMatchObject({ status: 404, ok: false, text: linksTo("a"), links: [] });
    expect(hits).toHaveLength(1);
  });

  it("reuses connections, and leaves none open after the run", async () => {
    const { url, sockets } = await serve({ "*": "page" });
    await each(
      fetchPage,
      Array.from({ length: 100 }, (_, n) => `${url}/${n}`),
      {},
    );
    expect(sockets.opened).toBeLessThanOrEqual(16);
    await vi.waitFor(() => expect(sockets.open).toBe(0));
  });

  it("drops a request when its run is cancelled", async () => {
    const { url, hits, sockets } = await serve({ "/": () => {} });
    const handle = start(flow<string>("f").step(fetchPage), url);
    await vi.waitFor(() => expect(hits).toHaveLength(1), 10_000);
    handle.cancel();
    await expect(handle.done).rejects.toMatchObject({ code: "CANCELLED" });
    await vi.waitFor(() => expect(sockets.open).toBe(0));
  });

  it("times out on a body that only drips", async () => {
    const { url } = await serve({
      "/": (response) => {
        const drip = setInterval(() => response.write("."), 10);
        response.on("close", () => clearInterval(drip));
      },
    });
    const failure = webClient({ timeoutMs: 150, retry: { attempts: 1 } }).fetchPage(url);
    await expect(failure).rejects.toMatchObject({ code: "TIMEOUT" });
  });

  it("fails on a body that is cut short", async () => {
    const { url } = await serve({
      "/": (response) => response.writeHead(200, { "content-length": 99 }).write("half", () => response.destroy()),
    });
    await expect(once.fetchPage(url)).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  });

  it("leaves a binary body alone unless asked for it", async () => {
    const bytes = randomBytes(300_000);
    const { url } = await serve({ "/": html(bytes, "application/zip") });
    const small = webClient({ maxBytes: 100 });
    expect(await small.fetchPage(url)).toMatchObject({ status: 200, text: "", bytes: undefined });
    expect((await webClient({ download: "all" }).fetchPage(url)).bytes!.equals(bytes)).toBe(true);
  });

  it("knows HTML that comes without a type", async () => {
    const { url } = await serve({ "/": reply(200, {}, `<!DOCTYPE html>${linksTo("a")}`) });
    expect(await fetchPage(url)).toMatchObject({ type: "text/html", links: [`${url}/a`] });
  });

  it.each(["example.test/a", "file:///etc/hosts", "", undefined, { link: "x" }])("refuses %j", async (request) => {
    await expect(fetchPage(request as string)).rejects.toMatchObject({ code: "INVALID_REQUEST" });
  });

  it("refuses a header that would become two", async () => {
    const { url, hits } = await serve({ "/": "" });
    await expect(fetchPage({ url, headers: { a: "1\r\nb: 2" } })).rejects.toMatchObject({ code: "INVALID_REQUEST" });
    expect(hits).toEqual([]);
  });

  it.each([{ timeout: 5 }, { concurrency: 0 }, { rate: { count: 5 } }, { scope: "a.test" }, { retry: { tries: 1 } }])(
    "refuses the options %j",
    (options) =>
      expect(() => webClient(options as object)).toThrow(expect.objectContaining({ code: "INVALID_OPTION" })),
  );
});

describe("bodies", () => {
  it.each([
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
    ["deflate", deflateSync],
    ["deflate", deflateRawSync],
    ["gzip, br", (body: string) => brotliCompressSync(gzipSync(body))],
  ])("are decompressed from %s, and capped after that", async (coding, compress) => {
    const packed = (body: string) => reply(200, { "content-encoding": coding }, compress(body));
    const { url } = await serve({ "/fits": packed("x".repeat(10_000)), "/bomb": packed("x".repeat(10_001)) });
    const { fetchPage } = webClient({ maxBytes: 10_000 });
    expect((await fetchPage(`${url}/fits`)).text).toHaveLength(10_000);
    await expect(fetchPage(`${url}/bomb`)).rejects.toMatchObject({ code: "BODY_TOO_LARGE" });
  });

  it("are capped by default, even if endless", async () => {
    const chunk = Buffer.alloc(1 << 20, "x");
    const { url } = await serve({ "/": (response) => response.on("drain", () => response.write(chunk)).write(chunk) });
    await expect(fetchPage(url)).rejects.toMatchObject({ code: "BODY_TOO_LARGE" });
  });

  it("fail if they are not what their encoding says", async () => {
    const { url } = await serve({ "/": reply(200, { "content-encoding": "gzip" }, gzipSync("text").subarray(0, 14)) });
    await expect(fetchPage(url)).rejects.toMatchObject({ code: "BAD_BODY" });
  });

  const page = randomBytes(30_000).toString("hex");
  const [small, large] = [gzipSync("text"), gzipSync(page)];
  const named = Buffer.concat([Buffer.from([0x1f, 0x8b, 8, 12, 0, 0, 0, 0, 0, 3, 1, 0, 0, 97, 0]), small.subarray(10)]);
  it.each([
    ["gzip", "no trailer", [small.subarray(0, -8)], "text"],
    ["gzip", "half a trailer", [large.subarray(0, -4)], page],
    ["gzip", "a newline after it", [large, "\r\n"], page],
    ["gzip", "two members and a comment after them", [small, large, "<!-- 0.2 s -->"], `text${page}`],
    ["gzip", "a file's name", [named], "text"],
    ["deflate", "no checksum", [deflateSync(page).subarray(0, -4)], page],
    ["br", "a newline after it", [brotliCompressSync("text"), "\n"], "text"],
  ])("are read from %s with %s", async (coding, _, parts, expected) => {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const { url } = await serve({ "/": reply(200, { "content-encoding": coding }, body) });
    expect((await fetchPage(url)).text).toBe(expected);
  });

  it.each([large.subarray(0, -20), Buffer.concat([small.subarray(0, -8), Buffer.alloc(8)])])(
    "fail if their gzip is cut short or has the wrong checksum (%#)",
    async (body) => {
      const { url } = await serve({ "/": reply(200, { "content-encoding": "gzip" }, body) });
      await expect(fetchPage(url)).rejects.toMatchObject({ code: "BAD_BODY" });
    },
  );

  const latin = (markup: string) => Buffer.from(`${markup}\x80\xe9`, "latin1");
  it.each([
    ["the BOM before the header", Buffer.from("\ufeff€é"), "text/html; charset=koi8-r"],
    ["a UTF-16 BOM", Buffer.from("\ufeff€é", "utf16le"), "text/html; charset=utf-8"],
    ["the BOM of plain text", Buffer.from("\ufeff€é"), "text/plain; charset=koi8-r"],
    ["the header before <meta>", latin("<meta charset=koi8-r>"), 'text/html; Charset="ISO-8859-1"'],
    ["<meta charset>", Buffer.from("<meta charset=iso-8859-15>\xa4\xe9", "latin1"), "text/html"],
    ["<meta>, past an unknown header", Buffer.from("<meta charset=l9>\xa4\xe9", "latin1"), "text/html; charset=what"],
    ["the bytes, if UTF-8", Buffer.from("€é"), "text/html"],
    ["the bytes, if not", latin(""), "text/html"],
    ["the bytes of text that quotes a <meta>", Buffer.from("<meta charset=koi8-r>€é"), "text/plain"],
  ])("take their charset from %s", async (_, body, type) => {
    const { url } = await serve({ "/": html(body, type) });
    expect((await fetchPage(url)).text.replace(/<.*>/, "")).toBe("€é");
  });
});

describe("redirects", () => {
  it("make links resolve against the final URL and <base>", async () => {
    const { url } = await serve({
      "/old": redirect("/docs/new#top", 301),
      "/docs/new": linksTo("a"),
      "/based": redirect("/docs/based"),
      "/docs/based": `${linksTo("a")}<base href="v2/">`,
    });
    const expected = { url: `${url}/docs/new`, redirects: [`${url}/old`], links: [`${url}/docs/a`] };
    expect(await fetchPage(`${url}/old`)).toMatchObject(expected);
    expect((await fetchPage(`${url}/based`)).links).toEqual([`${url}/docs/v2/a`]);
  });

  it("are capped", async () => {
    const { url, hits } = await serve({ "/": redirect("/") });
    await expect(fetchPage(url)).rejects.toMatchObject({ code: "TOO_MANY_REDIRECTS" });
    expect(hits).toHaveLength(11);
  });

  it("may have raw UTF-8 in their target", async () => {
    const { url } = await serve({ "/": redirect(Buffer.from("/é").toString("latin1")), "/%C3%A9": "found" });
    expect(await fetchPage(url)).toMatchObject({ url: `${url}/%C3%A9`, text: "found" });
  });

  it("stop at the edge of the scope, on any hop", async () => {
    const outside = await serve({ "*": "outside" });
    const { url } = await serve({ "/": linksTo("1", outside.url), "/1": redirect("/2"), "/2": redirect(outside.url) });
    const { fetchPage } = webClient({ scope: url });
    expect(await fetchPage(`${url}/1`)).toMatchObject({ status: 302, location: `${outside.url}/`, links: [] });
    expect((await fetchPage(url)).links).toEqual([`${url}/1`]);
    await expect(fetchPage(outside.url)).rejects.toMatchObject({ code: "OUT_OF_SCOPE" });
    expect(outside.hits).toEqual([]);
  });

  it("turn a POST into a GET or repeat it, but never hand its body to another origin", async () => {
    const other = await serve({});
    const { url, hits } = await serve({
      "/303": redirect("/", 303),
      "/307": redirect("/", 307),
      "/away": redirect(other.url, 307),
      "/": async (response, request) => response.end(JSON.stringify([request.method, await text(request)])),
    });
    expect((await fetchJson({ url: `${url}/303`, json: 1 })).data).toEqual(["GET", ""]);
    expect(hits[1].headers["content-type"]).toBeUndefined();
    expect((await fetchJson({ url: `${url}/307`, form: { a: "1 2" } })).data).toEqual(["POST", "a=1+2"]);
    expect((await fetchJson({ url: `${url}/away`, json: 1 })).status).toBe(307);
    expect(other.hits).toEqual([]);
  });
});

describe("credentials", () => {
  it("follow a redirect within their origin and to no other, not even for robots.txt", async () => {
    const other = await serve({ "/": "there" });
    const { url, hits } = await serve({ "/": redirect("/next"), "/next": redirect(other.url) });
    const { fetchPage } = webClient({
      robots: true,
      scope: [url, other.url],
      headers: { "X-Api-Key": "secret", "User-Agent": "mine" },
    });
    const page = await fetchPage({ url: url.replace("//", "//me:p%40ss@"), headers: { Cookie: "a=secret" } });
    const authorization = `Basic ${btoa("me:p@ss")}`;
    expect(hits.at(-1)).toMatchObject({ path: "/next", headers: { authorization, "x-api-key": "secret" } });
    expect(other.paths()).toEqual(["/robots.txt", "/"]);
    for (const { headers } of other.hits) {
      expect(Object.keys(headers).sort()).toEqual(["accept", "accept-encoding", "connection", "host", "user-agent"]);
    }
    expect(JSON.stringify(page)).not.toMatch(/me:|secret/);
  });

  it("reach no error and no log", async () => {
    const { url } = await serve({
      "*": (response, _, visit) => (visit === 1 ? response.writeHead(503).end() : response.destroy()),
    });
    const { fetchPage } = webClient({ scope: url, headers: { authorization: "secret" }, retry: { delayMs: 0 } });
    const logged: unknown[] = [];
    const request = `${url.replace("//", "//me:secret@")}/a;sid=secret?key=secret&secret&secret==#secret`;
    const observer = { onLog: (entry: unknown) => void logged.push(entry) };
    const error = await run(flow<string>("f").step(fetchPage), request, { observer }).catch((error) => error);
    const typos = ["me:secret@host", "htp://me:secret@host", "http://me:se/cret@host"];
    const others = await Promise.all(typos.map((typo) => fetchPage(typo).catch((error) => error)));
    expect(error.cause).toBeInstanceOf(WebError);
    expect(logged).toHaveLength(2);
    expect(inspect([error, others, logged], { depth: 9 })).not.toContain("cret");
  });

  it("in the scope's URL go to each page of that origin", async () => {
    const { url, hits } = await serve({ "*": "" });
    await webClient({ scope: url.replace("//", "//me:pass@") }).fetchPage(`${url}/page`);
    expect(hits[0].headers.authorization).toBe(`Basic ${btoa("me:pass")}`);
  });
});

describe("fetchJson", () => {
  it("sends a query and JSON, and reads JSON without rounding it", async () => {
    const { url, hits } = await serve({
      "*": async (response, request) => response.end(`\ufeff{"id":9007199254740993,"got":${await text(request)}}`),
    });
    const { data } = await fetchJson({ url: `${url}/?a=1`, query: { b: "x&y", c: undefined }, json: { é: 1 } });
    expect(data).toEqual({ id: 9007199254740993n, got: { é: 1 } });
    expect(hits[0]).toMatchObject({ method: "POST", path: "/?a=1&b=x%26y", headers: { accept: "application/json" } });
  });

  it("gives an error status as data, whatever its body, and fails on a success that is not JSON", async () => {
    const { url } = await serve({
      "/json": reply(422, {}, '{"why":1}'),
      "/text": reply(403, {}, "No"),
      "/none": reply(204),
      "/login": "<p>Log in",
    });
    expect(await fetchJson(`${url}/json`)).toMatchObject({ ok: false, data: { why: 1 } });
    expect(await fetchJson(`${url}/text`)).toMatchObject({ ok: false, data: "No" });
    expect(await fetchJson(`${url}/none`)).toMatchObject({ ok: true, data: undefined });
    await expect(fetchJson(`${url}/login`)).rejects.toThrow("answered 200 with text/html that is not JSON");
  });
});
