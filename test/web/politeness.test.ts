import { flow, start } from "millrace";
import { fetchJson, fetchPage, webClient } from "millrace/web";
import { describe, expect, it, vi } from "vitest";
import { each, redirect, reply, serve, stayOnLoopback } from "./support.js";

stayOnLoopback();
const quick = webClient({ retry: { delayMs: 1 } });
const urlsOf = (origin: string, length: number) => Array.from({ length }, (_, n) => `${origin}/${n}`);

describe("a host", () => {
  it("gets 8 requests at once", async () => {
    let [open, most] = [0, 0];
    const { url } = await serve({
      "*": (response) => {
        most = Math.max(most, ++open);
        setTimeout(() => (open--, response.end()), 60);
      },
    });
    await each(fetchPage, urlsOf(url, 40), {});
    expect(most).toBe(8);
  });

  it("gets no more than its rate, redirects and retries included", async () => {
    const { url, hits } = await serve({
      "/end": "",
      "*": (response, request, visit) => (visit === 1 ? reply(502) : redirect("/end"))(response, request, visit),
    });
    const started = performance.now();
    await each(webClient({ rate: { count: 3, perMs: 100 }, retry: { delayMs: 0 } }).fetchPage, urlsOf(url, 5), {});
    expect(hits).toHaveLength(15);
    hits.forEach(({ at }, n) => expect(at - started).toBeGreaterThanOrEqual(Math.floor(n / 3) * 100));
  });

  it("that hangs holds up no other", async () => {
    const [stuck, other] = [await serve({ "*": () => {} }), await serve({ "*": "" })];
    const urls = [...urlsOf(stuck.url, 100), ...urlsOf(other.url, 10)];
    const handle = start(
      flow("f").mapJoin(() => urls, fetchPage),
      undefined,
    );
    await vi.waitFor(() => expect(other.hits).toHaveLength(10), 10_000);
    handle.cancel();
    await expect(handle.done).rejects.toMatchObject({ code: "CANCELLED" });
    expect(stuck.hits).toHaveLength(8);
  });
});

describe("Retry-After", () => {
  const past = Date.UTC(2001, 0, 1);
  it.each([
    ["in seconds", { "retry-after": "1" }],
    [
      "as a date by the server's clock",
      { "retry-after": new Date(past + 1000).toUTCString(), date: new Date(past).toUTCString() },
    ],
  ])("%s pauses every request to that host", async (_, headers) => {
    const { url, hits } = await serve({
      "*": (response) => response.writeHead(hits.length === 1 ? 429 : 200, headers).end(),
    });
    const pages = await each(webClient({ concurrency: 1 }).fetchPage, urlsOf(url, 3), {});
    expect(pages.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect(hits[1].at - hits[0].at).toBeGreaterThanOrEqual(1000);
  });

  it("pauses that host alone, however many of its URLs come first", async () => {
    const [paused, other] = [await serve({ "*": reply(503, { "retry-after": "300" }) }), await serve({ "*": "" })];
    const urls = [...urlsOf(paused.url, 600), ...urlsOf(other.url, 100)];
    const handle = start(
      flow("f").mapJoin(() => urls, webClient().fetchPage),
      undefined,
      { observer: { onLog() {} } },
    );
    await vi.waitFor(() => expect(other.hits).toHaveLength(100), 20_000);
    handle.cancel();
    await expect(handle.done).rejects.toMatchObject({ code: "CANCELLED" });
    expect(paused.hits.length).toBeLessThanOrEqual(8);
  });

  it("pauses the host that sent it, not the one that redirected there", async () => {
    const busy = await serve({ "*": reply(429, { "retry-after": "300" }) });
    const { url } = await serve({ "/away": redirect(busy.url), "/": "here" });
    const { fetchPage } = webClient({ retry: { attempts: 1 } });
    expect((await fetchPage(`${url}/away`)).status).toBe(429);
    expect((await fetchPage(url)).text).toBe("here");
  });

  it("of a day is not waited for", async () => {
    const { url, hits } = await serve({ "/": reply(429, { "retry-after": "86400" }) });
    expect((await fetchPage(url)).status).toBe(429);
    expect(hits).toHaveLength(1);
  });
});

describe("retries", () => {
  it.each([429, 503])("end with the last %i as data", async (status) => {
    const { url, hits } = await serve({ "/": reply(status, { "retry-after": "soon" }, "busy") });
    expect(await quick.fetchPage(url)).toMatchObject({ status, text: "busy" });
    expect(hits).toHaveLength(3);
  });

  it("get past a dropped connection and a timeout", async () => {
    const { url } = await serve({
      "/": (response, _, visit) => (visit === 1 ? response.destroy() : visit > 2 && response.end("at last")),
    });
    expect((await webClient({ timeoutMs: 500, retry: { delayMs: 1, attempts: 9 } }).fetchPage(url)).text).toBe(
      "at last",
    );
  });

  it("repeat a POST only if the server turned it away", async () => {
    const { url, paths } = await serve({
      "/429": reply(429),
      "/500": reply(500),
      "/lost": (response) => response.destroy(),
    });
    await quick.fetchJson({ url: `${url}/429`, json: 1 });
    await quick.fetchJson({ url: `${url}/500`, json: 1 });
    await expect(fetchJson({ url: `${url}/lost`, json: 1 })).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
    expect(paths()).toEqual(["/429", "/429", "/429", "/500", "/lost"]);
  });
});

describe("robots.txt", () => {
  const rules =
    "\ufeffUser-agent: *\r\nDisallow: /\r\n\r\nUser-agent: Millrace\r\nDisallow: /no\r\nAllow: /no/yes$\r\n";

  it("is fetched once, and obeyed for this agent on every hop", async () => {
    const { url, paths } = await serve({ "/robots.txt": reply(200, {}, rules), "/hop": redirect("/no"), "*": "" });
    const { fetchPage, isAllowed } = webClient({ robots: true });
    const visit = flow<string>("visit").filter("robots", isAllowed).step(fetchPage);
    const pages = await each(
      visit,
      ["/", "/no", "/no/yes", "/no/yes/no", "/hop"].map((path) => url + path),
      {},
    );
    expect(pages.map(({ status }) => status)).toEqual([200, 200, 302]);
    expect(paths().sort()).toEqual(["/", "/hop", "/no/yes", "/robots.txt"]);
    await expect(fetchPage(`${url}/no`)).rejects.toMatchObject({ code: "DISALLOWED" });
    expect(await webClient({ headers: { "user-agent": "other/1.0" } }).isAllowed(url)).toBe(false);
  });

  it("allows all if it is missing, and nothing while its server fails", async () => {
    expect(await quick.isAllowed((await serve({})).url)).toBe(true);
    const { url } = await serve({ "*": reply(500) });
    await expect(quick.isAllowed(url)).rejects.toMatchObject({ code: "ROBOTS_UNAVAILABLE" });
  });

  it("spaces requests by its Crawl-delay", async () => {
    const { url, hits } = await serve({ "/robots.txt": reply(200, {}, "User-agent: *\nCrawl-delay: 0.1"), "*": "" });
    await each(webClient({ robots: true }).fetchPage, urlsOf(url, 4), {});
    expect(hits[4].at - hits[0].at).toBeGreaterThanOrEqual(300);
  });
});

it("flows in line for a host wait for a service, and are not a slow call", async () => {
  const { url } = await serve({ "*": (response) => setTimeout(() => response.end(), 10) });
  const handle = start(
    flow("f").mapJoin(() => urlsOf(url, 30), webClient({ concurrency: 1 }).fetchPage),
    undefined,
  );
  await handle.done;
  expect(handle.stats().bottleneck).toMatchObject({ node: "f/fetchPage", reason: "service" });
});

it("a call's latency leaves out its wait for a turn", async () => {
  const { url } = await serve({ "*": "" });
  const { fetchPage } = webClient({ rate: { count: 1, perMs: 100 } });
  const started = performance.now();
  const handle = start(
    flow("f").mapJoin(() => urlsOf(url, 15), fetchPage),
    undefined,
  );
  await handle.done;
  // With its wait, the mean call would last for half of the run.
  const { meanMs } = handle.stats().nodes.find(({ kind }) => kind === "step")!;
  expect(meanMs).toBeLessThan((performance.now() - started) / 4);
});
