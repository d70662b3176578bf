import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { flow, run, toArray } from "millrace";
import { selectOne, webClient, type WebClient, type WebOptions } from "millrace/web";
import { expect, it } from "vitest";
import { serveWithLogin } from "./shop.js";
import { each, html, itemsOf, reply, serve, stayOnLoopback, temporaryFolder } from "./support.js";

stayOnLoopback();
const echo: Parameters<typeof serveWithLogin>[0] = {
  "*": async (response, request) => response.end(request.url! + (await text(request))),
};
const pathsUpTo = (length: number) => Array.from({ length }, (_, n) => `/${n}`);

function clientFor(url: string, options: WebOptions = {}) {
  return webClient({
    retry: { delayMs: 1 },
    loggedOut: (response) => (response.location ?? response.url).endsWith("/login"),
    async login({ fetchPage }) {
      const token = selectOne(await fetchPage(`${url}/login`), "[name=token]")?.attributes.value;
      await fetchPage({ url: `${url}/login`, form: { token, password: "hunter2" } });
    },
    ...options,
  });
}

function readAll({ fetchPage }: WebClient, url: string, concurrency?: number) {
  const read = flow<string>("read").step("fetch", async (path, context) => (await fetchPage(url + path, context)).text);
  return flow<string[]>("all").mapJoin((paths) => paths, read, { concurrency, onError: toArray() });
}

it("one login serves all the requests that found the session ended", async () => {
  const site = await serveWithLogin(echo);
  const paths = pathsUpTo(100);
  expect(await run(readAll(clientFor(site.url), site.url), paths)).toEqual({ results: paths, failures: [] });
  expect(site.tries).toBe(1);
  // Those still in line for the host were not sent without a session.
  expect(site.paths().filter((path) => path !== "/login").length).toBeLessThan(140);
});

it.each([1, 7, 30])("loses no request, and repeats no POST, when a session lasts for %i", async (lifetime) => {
  const posted: string[] = [];
  const site = await serveWithLogin(
    { "*": (response, { url }) => response.end(url, () => posted.push(url!)) },
    lifetime,
  );
  const paths = pathsUpTo(60);
  const requests = paths.map((path) => ({ url: site.url + path, body: "x" }));
  const pages = await each(clientFor(site.url).fetchPage, requests, {});
  expect(pages.map(({ text }) => text)).toEqual(paths);
  expect(posted.sort()).toEqual(paths.sort());
  expect(site.tries).toBe(Math.ceil(60 / lifetime));
});

it("serves JSON, sitemaps, downloads and calls outside a run, though robots.txt disallows the login page", async () => {
  const site = await serveWithLogin({
    "/robots.txt": reply(200, {}, "User-agent: *\nDisallow: /login"),
    "/json": reply(200, {}, "[1]"),
    "/file": html("bytes", "image/png"),
    "/map.xml": html("<urlset><url><loc>/1</loc></url></urlset>", "text/xml"),
    "/page": "<p>saved",
  });
  const to = join(temporaryFolder(), "file");
  for (const web of [clientFor(site.url, { robots: true }), clientFor(site.url)]) {
    expect((await web.fetchJson(`${site.url}/json`)).data).toEqual([1]);
    expect(await itemsOf(web.readSitemap(`${site.url}/map.xml`))).toHaveLength(1);
    for (const [path, content] of Object.entries({ "/file": "bytes", "/page": "<p>saved" })) {
      await web.download({ url: site.url + path, to });
      expect(readFileSync(to, "utf8")).toBe(content);
    }
  }
});

it("is not misled by a login page in the cache", async () => {
  const site = await serveWithLogin(echo, 5);
  const web = clientFor(site.url, { cache: { dir: temporaryFolder(), maxAgeMs: 60_000 } });
  const paths = [...pathsUpTo(12), ...pathsUpTo(12)];
  for (let night = 0; night < 2; night++) expect((await run(readAll(web, site.url), paths)).results).toEqual(paths);
});

it("keeps a login page that comes with 200 from replacing an entry, which is then checked under the new cookie", async () => {
  let session = 0;
  const { url } = await serve({
    "/login": (response) => response.writeHead(200, { "set-cookie": `id=${++session}` }).end(),
    "/": (response, { headers }) =>
      headers.cookie === undefined
        ? response.writeHead(200, { etag: '"form"' }).end("Log in")
        : response.writeHead(headers["if-none-match"] === '"tea"' ? 304 : 200, { etag: '"tea"' }).end("tea"),
  });
  const { fetchPage } = webClient({
    cache: temporaryFolder(),
    loggedOut: ({ text }) => text === "Log in",
    login: ({ fetchPage }) => fetchPage({ url: `${url}/login`, form: {} }),
  });
  for (const cached of [false, true]) expect(await fetchPage(url)).toMatchObject({ text: "tea", cached });
});

it("fails only the item whose page always looks logged out", async () => {
  const site = await serveWithLogin(echo);
  const { results, failures } = await run(readAll(clientFor(site.url), site.url, 1), ["/1", "/logout", "/2"]);
  expect(results).toEqual(["/1", "/2"]);
  expect(failures).toMatchObject([{ input: "/logout", error: { cause: { code: "LOGGED_OUT" } } }]);
});

it("stops the run after three failed logins, past onError, and resumes without loss", async () => {
  const site = await serveWithLogin({ "*": (response, { url }) => ((site.password = "new"), response.end(url)) }, 10);
  const journal = join(temporaryFolder(), "run.db");
  const paths = pathsUpTo(40);
  const attempt = () => run(readAll(clientFor(site.url), site.url), paths, { journal });
  const error = await attempt().catch((error) => error);
  expect(error).toMatchObject({ code: "STOPPED", message: expect.stringContaining("the login failed 3 times") });
  expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
  expect(site.tries).toBe(4);
  Object.assign(site, { password: "hunter2", lifetime: Infinity });
  expect(await attempt()).toEqual({ results: paths, failures: [] });
});

it("tries again a login that throws, and says why it gave up", async () => {
  const site = await serveWithLogin(echo);
  let calls = 0;
  const web = clientFor(site.url, { login: () => Promise.reject(new Error(`no form ${++calls}`)) });
  await expect(web.fetchPage(`${site.url}/1`)).rejects.toThrow("the login failed 3 times: no form 3");
});

it("lets a login use the client itself with its context, and says so if it forgets that", async () => {
  const site = await serveWithLogin(echo);
  const through = (passesContext: boolean) => {
    const web: WebClient = clientFor(site.url, {
      async login(given) {
        const context = passesContext ? given : undefined;
        const token = selectOne(await web.fetchPage(`${site.url}/login`, context), "input")?.attributes.value;
        await web.fetchPage({ url: `${site.url}/login`, form: { token, password: "hunter2" } }, context);
      },
    });
    return each(web.fetchPage, [`${site.url}/1`]);
  };
  expect(await through(true)).toMatchObject([{ text: "/1" }]);
  await expect(through(false)).rejects.toThrow("use the fetchPage that it is given");
});

it("hands the login to another request when the one that began it times out", async () => {
  const site = await serveWithLogin(echo);
  let calls = 0;
  const web = clientFor(site.url, {
    async login({ fetchPage }) {
      if (calls++ === 0) await new Promise(() => {});
      const token = selectOne(await fetchPage(`${site.url}/login`), "input")?.attributes.value;
      await fetchPage({ url: `${site.url}/login`, form: { token, password: "hunter2" } });
    },
  });
  const read = flow<string>("read").step("fetch", web.fetchPage, { timeoutMs: 500, retry: { attempts: 20 } });
  expect(await each(read, [`${site.url}/1`, `${site.url}/2`], {})).toMatchObject([{ text: "/1" }, { text: "/2" }]);
});

it("gives its cookies in a browser's form", async () => {
  const site = await serveWithLogin(echo);
  const web = clientFor(site.url);
  const cookies = await run(
    flow<string>("f")
      .step(web.fetchPage)
      .step("read", ({ url }, context) => web.cookies(url, context)),
    `${site.url}/1`,
  );
  const value = site.hits.at(-1)!.headers.cookie!.slice("sid=".length);
  expect(cookies).toEqual([
    { name: "sid", value, domain: "127.0.0.1", path: "/", expires: -1, httpOnly: true, secure: false, sameSite: "Lax" },
  ]);
});

it("needs both login and loggedOut", () => {
  expect(() => webClient({ login() {} })).toThrow("login and loggedOut together");
});
