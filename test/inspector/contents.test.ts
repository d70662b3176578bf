import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { flow, serve as startService } from "millrace";
import { describe, expect, test } from "vitest";
import { flowFile, millrace, scratch } from "../cli/support.js";
import { executablePath, nodeButton, soon, textAt, visit } from "./browser.js";
import { HUNDRED, release, serve } from "./support.js";

/** The body starts on line 5. */
const PREAMBLE = `import { existsSync } from "node:fs"; import { limiter } from "millrace";
  const until = async (name) => { while (!existsSync(name)) await sleep(10); }, range = (length) => () => [...Array(length).keys()];
  const gated = flow("job").step("gate", () => until("go")), counted = { into: count(), onError: count() };\n`;

/** Runs a flow that starts with `gated`, once a page is open. */
async function watch(body: string, ...flags: string[]) {
  const folder = scratch(flowFile(PREAMBLE + body));
  const command = await serve(folder, "run", "f.ts", "--ui", "0", ...flags);
  const page = await visit(command.url);
  await soon(textAt(page, "#state")).toBe("running");
  release(folder);
  return { ...command, folder, page };
}

describe.skipIf(!executablePath)("the inspector's page", () => {
  test.each([
    [
      "Nothing awaited or caught this: stray",
      `step("a", () => { Promise.reject(new Error("stray")); return sleep(50); })`,
    ],
    ["job/a: stuck", `step("a", () => new Promise(() => {}))`],
    ["job/a: the flow ended with no result", `filter("a", () => false)`],
  ])("says that a run has failed, as does its journal: %s", async (reason, step) => {
    const { page, ended, folder } = await watch(`export default gated.${step};`, "--journal", "run.db");
    const { code, stderr } = await ended;
    expect([code, stderr.match(/^error:/gm)]).toEqual([1, ["error:"]]);
    await soon(textAt(page, "#state")).toBe("failed");
    expect(await textAt(page, "#problem")()).toContain(reason);
    expect(await textAt(page, "#failures")()).toMatch(new RegExp(`^1 failure[^]*${reason}`));
    expect((await millrace(folder, "status", "run.db")).stdout).toMatch(new RegExp(`: failed[^]*Stopped by ${reason}`));
  });

  test("lists, grouped, the failures beneath an arrow that has no name", async () => {
    const { page } = await watch(`
      const fails = (name) => node(name, (item) => { throw new Error(item.n % 8 ? "no item " + item.n : "too big"); });
      const item = flow("item").step("wrap", (n) => ({ n })).branch(({ n }) => (n % 2 ? "odd" : "even"), {
        odd: fails("a"), even: flow("e").forkJoin({ left: fails("b"), right: node("c", () => 1) }) });
      export default gated.mapJoin(range(400), item, counted);`);
    await soon(textAt(page, "#state")).toBe("done");
    const kindsAt = async (name: string) => {
      await page.locator("tbody button", { hasText: name }).click();
      const titles = await page.locator(".kind:visible h3").allInnerTexts();
      return [await textAt(page, "#failures-note")(), ...titles.map((title) => parseInt(title)).sort()];
    };
    expect(await kindsAt("branch")).toEqual(["400 at this node", 150, 200, 50]);
    expect(await kindsAt("forkJoin")).toEqual(["200 at this node", 150, 50]);
    expect(await kindsAt("wrap")).toEqual(["none at this node"]);
    await page.keyboard.press("Escape");
    expect(await page.locator("details:not([open]):visible").first().innerText()).toContain("{ n: 0 }");
  });

  test("gives a failure's cause and place, marks cuts, and hides secrets", async () => {
    const closed = createServer().listen(0, "127.0.0.1");
    await once(closed, "listening");
    const { port } = closed.address() as AddressInfo;
    await once(closed.close(), "close");
    const { page } = await watch(`const get = node("get", ({ url }) => fetch(url));
      const long = node("long", () => { throw new Error("see ?token=hush1 " + "word ".repeat(2000)); });
      const request = () => [{ url: "http://127.0.0.1:${port}/?token=hush2", authorization: "Bearer hush3", password: 424242 }];
      export default gated.mapJoin(request, get, counted).mapJoin(range(1), long, counted);`);
    await soon(textAt(page, "#state")).toBe("done");
    for (const summary of await page.locator("summary").all()) await summary.click();
    await soon(() => page.locator("details dl").allInnerTexts()).toEqual([
      expect.stringMatching(/fetch failed\s+caused by: connect ECONNREFUSED[^]*At\s+f\.ts:5\s[^]*token=\*\*\*/),
      expect.stringMatching(/word.{0,5}…\s+At\s+f\.ts:6\s[^]*Stack[^]*…[^]*f\.ts:6/),
    ]);
    await page.locator("tbody button", { hasText: "get" }).last().click();
    expect(await textAt(page, "#samples")()).toContain("token=***");
    expect(await page.content()).not.toMatch(/hush|424242/);
  });

  test("gives the line of a step that timed out, from a journal alone", async () => {
    const folder = scratch(
      flowFile(`${PREAMBLE}export default flow("job").step("slow", () => sleep(200), { timeoutMs: 1 });`),
    );
    expect((await millrace(folder, "run", "f.ts", "--journal", "run.db")).code).toBe(1);
    const page = await visit((await serve(folder, "inspect", "run.db", "--port", "0")).url);
    await soon(() => page.locator("details dl").textContent()).toMatch(/At\s*f\.ts:5/);
  });

  test.each([1280, 390])("has rows that can be told apart and searched, at a width of %i", async (width) => {
    const { url } = await serve(scratch(), "run", HUNDRED, "items=1000000", "--ui", "0");
    const page = await visit(url.slice(0, -1), { width, height: 800 });
    await soon(() => page.locator("tbody tr").count()).toBe(103);
    const isCut = `[document.documentElement, ...document.querySelectorAll("#nodes, tbody th, tbody button")]
      .some((each) => each.scrollWidth > each.clientWidth)`;
    expect(await page.evaluate(isCut)).toBe(false);
    expect(await page.evaluate("scrollY")).toBe(0);
    const failed = (await page.getByRole("columnheader", { name: "Failed" }).boundingBox())!;
    expect(failed.x + failed.width).toBeLessThanOrEqual(width);
    await page.keyboard.press("/");
    await page.keyboard.type("AMERICAS-3 c");
    expect(await page.locator("tbody button:visible").allInnerTexts()).toEqual(
      ["clean", "enrich", "score"].map((stage) => `order/${stage}/americas/americas-3`),
    );
    await soon(textAt(page, "#advice")).toContain("The concurrency of hundred/order, 64 (the default), sets the pace");
  });

  test("shows recent inputs and results, as they were, and goes on sampling", async () => {
    const { page } = await watch(`import { batched } from "millrace";
      const item = flow("item").step("wrap", (n) => sleep(5).then(() => ({ n })))
        .step("change", (item) => Object.assign(item, { seen: true }))
        .step(batched("double", (items) => items.map(({ n }) => 2 * n), { size: 4, waitMs: 1 }));
      export default gated.mapJoin(range(1e6), item, { into: count(), concurrency: 4 });`);
    const samplesAt = async (address: string) => {
      await nodeButton(page, address).click();
      await soon(() => page.locator("#samples li").count()).toBe(5);
      return page.locator("#samples li").allInnerTexts();
    };
    for (const text of await samplesAt("job/item/change")) {
      expect(text).toMatch(/^\{ n: (\d+) \}\s+→\s+\{ n: \1, seen: true \}/);
    }
    for (const text of [...(await samplesAt("job/item/double")), ...(await samplesAt("job/item"))]) {
      const [given, result] = text.match(/\d+/g)!.map(Number);
      expect(result).toBe(2 * given);
    }
    const newest = async () => parseInt(await page.locator("#samples li").first().innerText());
    await soon(newest).toBeGreaterThan(await newest());
  });

  test("shows cache hits, a budget, an open breaker, sleeping flows, and what a crawl has found", async () => {
    const { page, child } = await watch(`
      const api = limiter({ breaker: { failures: 1, probeMs: 60_000 } });
      const visit = node("visit", (n) => (n < 36 ? n : sleep(60_000)));
      export default gated.forkJoin({
        crawl: flow("c").gather(range(154), visit, { into: count(), concurrency: 200 }),
        paid: flow("p").mapJoin(range(10), flow("one").step("half", (n) => n % 5)
          .step("ask", (n) => n, { cache: { version: "1" }, limit: limiter({ total: 100, cost: 2 }) }).sleep("nap", 60_000)),
        down: flow("d").step("call", () => { throw new Error("down"); }, { limit: api, retry: { attempts: 9, delayMs: 1 } }),
      });`);
    await soon(textAt(page, "#rows")).toMatch(/ask\s+5 cached, 10 of 100 spent[^]*10 sleeping[^]*call\s+breaker open/);
    expect(await textAt(page, "#holds")()).toMatch(/^A breaker is open at job\/down\/call\./);
    await soon(textAt(page, "#outlook")).toBe("36 of 154 found");
    expect(await page.locator("#stale").isVisible()).toBe(false);
    child.kill("SIGKILL");
    await soon(textAt(page, "#stale")).toContain("This page stopped following");
  });

  test("lists a service's flows by state, finds one by its id, and shows where it stands", async () => {
    const folder = scratch();
    const order = flow<{ n: number; token?: string }>("order")
      .step("check", (input) => (input.n === 0 ? Promise.reject(new Error("empty")) : input))
      .waitFor("approval")
      .sleep("cool off", 3_600_000);
    const service = await startService(order, { journal: join(folder, "s.db"), observer: { onLog() {} } });
    try {
      await Promise.all(Array.from({ length: 60 }, (_, n) => service.start({ n, token: "hush" }, { id: `A&${n}` })));
      const page = await visit((await serve(folder, "inspect", "s.db", "--port", "0")).url);
      await service.signal("A&7", "approval");
      const listed = () => page.locator("#flow-list li").allInnerTexts();
      await soon(textAt(page, "#flow-states")).toMatch(/^all 60\s+sleeping 1\s+waiting 58\s+failed 1$/);
      await page.getByRole("button", { name: "waiting 58" }).click();
      await soon(async () => (await listed())[0]).toMatch(/^A&1\s+waiting\s+for approval$/);
      await page.getByRole("button", { name: "Next" }).click();
      await soon(listed).toHaveLength(8);

      await page.locator("#flow-id").fill("A&7");
      await soon(textAt(page, "#flow-facts")).toMatch(
        /sleeping since[^]*Stands at\s+order\/cool off[^]*token: '\*\*\*'/,
      );
      expect(await page.locator(".shape", { hasText: "this flow" }).textContent()).toContain("cool off");
      await page.locator("#flow-id").fill("A&0");
      await soon(textAt(page, "#flow-facts")).toMatch(/failed since[^]*Error\s+order\/check: empty/);
      await page.locator("#flow-id").fill("B");
      await soon(textAt(page, "#flow-note")).toBe("No flow has this id.");
    } finally {
      await service.close();
    }
  });
});
