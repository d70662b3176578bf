import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { sized } from "./support/size.js";

const REQUESTS = sized(5000);
const COMMANDS = 200;
const LINES = sized(2_000_000);
const ROWS = sized(10_000);
const BASE = "https://shop.test/teas/";

const range = (length) => Array.from({ length }, (_, n) => n);
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);
const row = (n) =>
  `<tr class="row"><td><a href="/tea/${n}?size=2" title="Tea">Tea ${n}</a></td><td><b>4.50</b> &euro; a <i>pot</i></td></tr>\n`;
const table = (rows) => `<!doctype html><title>Teas</title><table>${range(rows).map(row).join("")}</table>`;

async function serve({ defer }) {
  const json = JSON.stringify({ id: 1, name: "Tea", tags: ["green", "loose"], price: 4.5 });
  const bodies = { "/json": ["application/json", json], "/page": ["text/html; charset=utf-8", table(100)] };
  const server = createServer(({ url }, response) => {
    const [type, body] = bodies[url.slice(0, 5)];
    response.writeHead(200, { "content-type": type, "content-length": body.length }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}` };
}

/** Sums `step` over the items, in a join or with p-map. */
async function inFlow(items, step, options) {
  const { flow, node, run } = await import("millrace");
  const job = flow("job").mapJoin(() => items, node("step", step), options);
  return async () => sum(await run(job));
}

async function inPMap(items, step, concurrency) {
  const { default: pMap } = await import("p-map");
  return async () => sum(await pMap(items, step, { concurrency }));
}

function fetching(path, ours, theirs) {
  const urls = (url) => range(REQUESTS).map((n) => `${url}/${path}/${n}`);
  return {
    name: `fetch-${path}`,
    title: `${REQUESTS} requests for a ${path} on loopback, 8 at once`,
    per: { count: REQUESTS, unit: "request" },
    setUp: serve,
    expected: REQUESTS,
    targets: [
      { better: 1, against: "undici + p-map" },
      { better: 1, against: "undici + p-map, with a deadline" },
    ],
    sides: {
      async millrace({ url }) {
        const web = (await import("millrace/web")).webClient({ links: false });
        return inFlow(urls(url), (each, context) => ours(web, each, context), { concurrency: 8 });
      },
      async "undici + p-map"({ url }) {
        const { request } = await import("undici");
        return inPMap(urls(url), async (each) => theirs((await request(each)).body), 8);
      },
      async "undici + p-map, with a deadline"({ url }) {
        const { request } = await import("undici");
        const get = async (each) => theirs((await request(each, { signal: AbortSignal.timeout(30_000) })).body);
        return inPMap(urls(url), get, 8);
      },
    },
  };
}

const parsing = (name, title, sides) => ({
  name,
  title: `${title} of a page with ${ROWS} table rows`,
  setUp: () => ({ text: table(ROWS) }),
  expected: ROWS,
  targets: [{ better: 1 }],
  sides,
});

export default [
  fetching(
    "json",
    async (web, url, context) => (await web.fetchJson(url, context)).data.id,
    async (body) => (await body.json()).id,
  ),
  fetching(
    "page",
    async (web, url, context) => Number((await web.fetchPage(url, context)).text.endsWith("</table>")),
    async (body) => Number((await body.text()).endsWith("</table>")),
  ),
  parsing("html-links", "the distinct, resolved links", {
    async millrace({ text }) {
      const { extractLinks } = await import("millrace/web");
      return () => extractLinks({ url: BASE, text }).length;
    },
    async htmlparser2({ text }) {
      const { Parser } = await import("htmlparser2");
      return () => {
        const links = new Set();
        const onopentag = (tag, { href }) => tag === "a" && href && links.add(new URL(href, BASE).href);
        new Parser({ onopentag }).end(text);
        return links.size;
      };
    },
  }),
  parsing("html-select", "the link and the price in each row", {
    async millrace({ text }) {
      const { select, selectOne } = await import("millrace/web");
      const read = (each) => [selectOne(each, "a").link, selectOne(each, "b").text];
      return () => select({ url: BASE, text }, "tr.row").map(read).length;
    },
    async cheerio({ text }) {
      const { load } = await import("cheerio/slim");
      return () => {
        const $ = load(text);
        const read = (each) => [new URL($(each).find("a").attr("href"), BASE).href, $(each).find("b").text()];
        return $("tr.row").toArray().map(read).length;
      };
    },
  }),
  {
    name: "shell-exec",
    title: `${COMMANDS} runs of echo, 4 at once`,
    per: { count: COMMANDS, unit: "command" },
    expected: COMMANDS,
    targets: [{ better: 1 }, { better: 1, against: "baseline child_process" }],
    sides: {
      async millrace() {
        const { exec } = await import("millrace/shell");
        const echo = async (_, context) => Number((await exec(["echo", "1"], context)).stdout);
        return inFlow(range(COMMANDS), echo, { concurrency: 4 });
      },
      async execa() {
        const { execa } = await import("execa");
        return inPMap(range(COMMANDS), async () => Number((await execa("echo", ["1"])).stdout), 4);
      },
      "baseline child_process": () =>
        inPMap(range(COMMANDS), async () => Number((await promisify(execFile)("echo", ["1"])).stdout), 4),
    },
  },
  {
    name: "shell-lines",
    title: `count the ${LINES} lines of seq`,
    per: { count: LINES, unit: "line" },
    expected: LINES,
    targets: [{ better: 1 }],
    sides: {
      async millrace() {
        const [{ count, flow, run }, { execLines }] = await Promise.all([import("millrace"), import("millrace/shell")]);
        return () => run(flow("job").collect(() => execLines(["seq", `${LINES}`]), count()));
      },
      readline: () => async () => {
        let lines = 0;
        await once(
          createInterface({ input: spawn("seq", [`${LINES}`]).stdout }).on("line", () => lines++),
          "close",
        );
        return lines;
      },
    },
  },
];
