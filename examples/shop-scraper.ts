// Logs in to a shop and saves the products that are new or have changed, with their reviews and images.
//
//   SHOP_PASSWORD=... millrace run examples/shop-scraper.ts url=https://shop.example user=ann out=shop \
//     --journal shop.db --again
//
// Writes products.csv, reviews.csv, failures.csv and images/, and the whole shop to catalogue.jsonl. The same command
// resumes a run that was stopped, or else starts the next night's. Pages whose price is set by a script need
// playwright-core, and Chrome or CHROMIUM_PATH.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { flow, resource, type Context, type Flow } from "millrace";
import { readJsonl, writeCsv, writeJsonl } from "millrace/files";
import { normalizeUrl, select, selectOne, webClient, type Page } from "millrace/web";
import { chromium } from "playwright-core";
import { z } from "zod";

const Params = z.object({ url: z.url({ protocol: /^https?$/ }), user: z.string(), out: z.string().min(1) });
type Params = z.infer<typeof Params>;
type Product = ReturnType<typeof readProduct>;
type Compared = { product: Product; hasChanged: boolean };

const isProduct = (url: string) => new URL(url).pathname.startsWith("/products/");
const isLogin = (url: string) => new URL(url).pathname === "/login";

const web = webClient(({ url, user, out }: Params) => ({
  scope: url,
  robots: true,
  cache: join(out, ".cache"),
  loggedOut: (response) => isLogin(response.location ?? response.url),
  async login({ fetchPage }) {
    const form = await fetchPage(new URL("/login", url));
    const token = selectOne(form, "input[name=token]")?.attributes.value;
    await fetchPage({ url: form.url, form: { token, user, password: process.env.SHOP_PASSWORD } });
  },
}));

const browser = resource(
  "browser",
  () => chromium.launch({ channel: "chrome", executablePath: process.env.CHROMIUM_PATH }),
  (opened) => opened.close(),
);

async function render(page: Page, context: Context): Promise<Page> {
  // The session may have ended since the page was fetched, and any request renews it.
  if (context.attempt > 1) await web.fetchPage(page.url, context);
  const tab = await (await context.use(browser)).newPage();
  try {
    await tab.context().addCookies(await web.cookies(page.url, context));
    await tab.goto(page.url);
    if (isLogin(tab.url())) throw new Error("the session has ended");
    await tab.waitForSelector(".price");
    return { ...page, text: await tab.content() };
  } finally {
    await tab.close();
  }
}

function readProduct(page: Page) {
  const [sku, name, price] = [".sku", "h1", ".price"].map((selector) => selectOne(page, selector)?.text);
  if (!sku || !name || !price) throw new Error(`${page.url} lacks a product's SKU, name or price`);
  const reviews = select(page, ".review").map(({ text, attributes }) => ({
    sku,
    stars: attributes["data-stars"],
    text,
  }));
  return { sku, name, price, url: page.url, image: selectOne(page, "img.photo")?.link, reviews };
}

const lastNight = resource("last night", async ({ params }) => {
  const path = join(params<Params>().out, "catalogue.jsonl");
  const products = new Set<string>();
  if (existsSync(path)) for await (const product of readJsonl(path)) products.add(JSON.stringify(product));
  return products;
});

async function compare(product: Product, context: Context) {
  return { product, hasChanged: !(await context.use(lastNight)).has(JSON.stringify(product)) };
}

async function saveImage({ product, hasChanged }: Compared, context: Context) {
  const to = join(context.params<Params>().out, "images", `${encodeURIComponent(product.sku)}.jpg`);
  if (hasChanged && product.image) await web.download({ url: product.image, to }, context);
  return { product, hasChanged };
}

const page: Flow<string, Compared> = flow<string>("page")
  .filter("robots.txt", web.isAllowed)
  .step("fetch", async (url, context) => {
    const found = await web.fetchPage(url, context);
    if (!found.ok) throw new Error(`the shop answered ${found.status}`);
    return found;
  })
  .mapDispatch(
    (found) => select(found, "a.product, a[rel=next]").flatMap(({ link }) => link ?? []),
    () => page,
  )
  .filter("products", ({ url }) => isProduct(url), { pure: true })
  .branch((found) => selectOne(found, ".price") === undefined, {
    true: (f) => f.step("render", render, { concurrency: 2, retry: { attempts: 5 } }),
    false: (f) => f,
  })
  .step("read", readProduct, { pure: true })
  .step("compare", compare)
  .step("image", saveImage);

const csv =
  (name: string, columns: string[]) =>
  ({ out }: { out: string }) =>
    writeCsv(join(out, name), { columns });

export default flow("shop", { input: Params })
  .gather(({ url }) => [normalizeUrl(url)!], page, {
    distinctBy: (url) => url,
    priority: (url) => (isProduct(url) ? 1 : 0),
    onError: csv("failures.csv", ["input", "error"]),
    as: "crawl",
  })
  .step(
    "rows",
    ({ out, crawl: { results } }) => {
      const changed = results.filter(({ hasChanged }) => hasChanged).map(({ product }) => product);
      return {
        out,
        catalogue: results.map(({ product }) => product),
        products: changed.map(({ reviews, ...product }) => product),
        reviews: changed.flatMap(({ reviews }) => reviews),
      };
    },
    { pure: true },
  )
  .forkJoin({
    catalogue: (f) =>
      f.collect(
        ({ catalogue }) => catalogue,
        ({ out }) => writeJsonl(join(out, "catalogue.jsonl")),
      ),
    products: (f) =>
      f.collect(({ products }) => products, csv("products.csv", ["sku", "name", "price", "url", "image"])),
    reviews: (f) => f.collect(({ reviews }) => reviews, csv("reviews.csv", ["sku", "stars", "text"])),
  });
