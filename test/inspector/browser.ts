import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type Browser, type Page } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";

export const executablePath =
  process.env.CHROMIUM_PATH ??
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
    .find((path) => existsSync(path));
const OFFLINE = ["gpu", "quic", "background-networking", "component-update", "sync"].map((it) => `--disable-${it}`);

let browser: Browser | undefined;
afterAll(() => browser?.close());

/** Also fails the test for a script error, a breach of the page's policy, or a request to anywhere else. */
export async function visit(url: string, viewport = { width: 1280, height: 800 }) {
  browser ??= await chromium.launch({ executablePath, args: [...OFFLINE, "--no-first-run"] });
  const page = await browser.newPage({ viewport });
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.text().includes("net::ERR") || faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export const soon = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: 20_000 });
export const textAt = (page: Page, selector: string) => () => page.locator(selector).innerText();
export const nodeButton = (page: Page, address: string) => page.getByRole("button", { name: address, exact: true });

export const rowOf = (page: Page, address: string) => async () => {
  const row = page.getByRole("row").filter({ has: nodeButton(page, address) });
  const [done, rate, latency, running, waiting, failed] = await row.getByRole("cell").allInnerTexts();
  const [remarks] = await row.locator(".remarks").allTextContents();
  return { done, rate, latency, running, waiting, failed, remarks };
};
