import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { readCsv } from "millrace/files";
import { expect, it } from "vitest";
import { serveWithLogin } from "./shop.js";
import { itemsOf, reply, temporaryFolder } from "./support.js";

const executablePath =
  process.env.CHROMIUM_PATH ?? ["/usr/bin/chromium", "/usr/bin/google-chrome"].find((path) => existsSync(path));
const PER_LISTING = 20;

/** Product 7 is gone, and the price of every fiftieth is set by a script. */
async function serveShop(prices: number[]) {
  const hooks = { onRequest() {}, unchanged: 0 };
  function pageAt({ pathname, searchParams }: URL) {
    if (pathname === "/") {
      const first = Number(searchParams.get("from"));
      const links = prices
        .slice(first, first + PER_LISTING)
        .map((_, n) => `<a class=product href=/products/${first + n}>Tea</a>`);
      const next =
        first + PER_LISTING < prices.length ? `<a rel=next href="?from=${first + PER_LISTING}">More</a>` : "";
      return `${links.join("")}${next}<a href=/logout>Log out</a>`;
    }
    const n = Number(/^\/products\/(\d+)$/.exec(pathname)?.[1] ?? 7);
    if (n === 7) return undefined;
    const price = `<p class=price>${prices[n]}</p>`;
    return `<h1>Tea ${n}</h1><p class=sku>T${n}</p><img class=photo src=/images/${n}>
      ${n % 50 === 0 ? `<script>document.write(${JSON.stringify(price)})</script>` : price}
      <div class=review data-stars=5><b>Ann</b><p>Good</div>`;
  }
  const site = await serveWithLogin(
    {
      "/robots.txt": reply(200, {}, "User-agent: *\nDisallow: /login"),
      "*": (response, { url = "", headers }) => {
        hooks.onRequest();
        if (url.startsWith("/images/")) return response.writeHead(200, { "content-type": "image/jpeg" }).end(url);
        const page = pageAt(new URL(url, "http://shop"));
        if (page === undefined) return response.writeHead(404).end();
        const etag = `"${createHash("sha256").update(page).digest("hex")}"`;
        if (headers["if-none-match"] !== etag)
          return response.writeHead(200, { "content-type": "text/html", etag }).end(page);
        hooks.unchanged++;
        return response.writeHead(304).end();
      },
    },
    90,
  );
  return Object.assign(site, { hooks });
}

it.skipIf(!executablePath)(
  "scrapes a shop through a wrong password, ended sessions and a kill, and then only what has changed",
  async () => {
    const prices = Array.from({ length: 120 }, (_, n) => n + 1);
    const site = await serveShop(prices);
    const cwd = temporaryFolder();
    function scrape(SHOP_PASSWORD = "hunter2") {
      const args = [`url=${site.url}`, "user=ann", "out=shop", "--journal", "shop.db", "--again"];
      const env = { ...process.env, SHOP_PASSWORD, CHROMIUM_PATH: executablePath };
      const child = spawn(
        process.execPath,
        [resolve("dist/cli.js"), "run", resolve("examples/shop-scraper.ts"), ...args],
        { cwd, env },
      );
      const ended = Promise.all([text(child.stderr), text(child.stdout), once(child, "close")]);
      return { child, ended: ended.then(([stderr]) => ({ code: child.exitCode, stderr })) };
    }
    async function finish() {
      const { code, stderr } = await scrape().ended;
      expect(code, stderr).toBe(0);
    }
    const rows = (name: string) => itemsOf(readCsv(join(cwd, "shop", name)));
    const priceList = async () => (await rows("products.csv")).map(({ sku, price }) => `${sku} ${price}`).sort();

    const refused = await scrape("wrong").ended;
    expect(refused.stderr).toContain("the login failed 3 times");
    expect(refused.code).not.toBe(0);

    const doomed = scrape();
    let requests = 0;
    site.hooks.onRequest = () => void (++requests === 130 && doomed.child.kill("SIGKILL"));
    await doomed.ended;
    expect(doomed.child.signalCode).toBe("SIGKILL");

    await finish();
    const expected = prices.flatMap((price, n) => (n === 7 ? [] : `T${n} ${price}`)).sort();
    expect(await priceList()).toEqual(expected);
    expect((await rows("reviews.csv")).map(({ text }) => text)).toEqual(expected.map(() => "Ann Good"));
    expect(await rows("failures.csv")).toMatchObject([{ error: expect.stringContaining("404") }]);
    expect(readdirSync(join(cwd, "shop/images"))).toHaveLength(119);
    expect(readFileSync(join(cwd, "shop/images/T50.jpg"), "utf8")).toBe("/images/50");
    expect(site.logins).toBeGreaterThan(2);

    prices[3] = prices[100] = 999;
    prices.push(5);
    site.endSessions();
    site.hits.length = site.hooks.unchanged = 0;
    await finish();
    expect(await priceList()).toEqual(["T100 999", "T120 5", "T3 999"]);
    expect(new Set(site.paths().filter((path) => path.startsWith("/images/") && !/\/(0|50)$/.test(path))).size).toBe(3);
    expect(site.hooks.unchanged).toBeGreaterThan(110);

    prices[3] = 4;
    await finish();
    expect(await priceList()).toEqual(["T3 4"]);
  },
  180_000,
);
