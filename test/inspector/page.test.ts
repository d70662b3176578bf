import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { flowFile, millrace, scratch, startMillrace } from "../cli/support.js";
import { executablePath, rowOf, soon, textAt, visit } from "./browser.js";
import { HUNDRED, ORDERS, release, serve } from "./support.js";

describe.skipIf(!executablePath)("the inspector in chromium", () => {
  test("follows a live run, keeps its end when the process has gone, and finds the next run", async () => {
    const folder = scratch();
    const { url, ended } = await serve(folder, "run", ORDERS, "--ui", "0");
    const page = await visit(url);
    await soon(rowOf(page, "orders/settle")).toMatchObject({ done: "0", running: "1" });
    expect(await textAt(page, "#state")()).toBe("running");
    const charge = await rowOf(page, "orders/order/charge")();
    expect(charge).toMatchObject({ done: "90", failed: "10", latency: expect.stringMatching(/^[\d.]+ m?s$/) });
    expect(await page.locator(".shape", { hasText: "charge" }).textContent()).toMatch(/90 done.*10 failed/);

    release(folder);
    expect((await ended).code).toBe(0);
    await soon(textAt(page, "#state")).toBe("done");
    expect((await rowOf(page, "orders/order/load")()).rate).toMatch(/\d\/s$|k\/s$/);
    await page.locator("summary", { hasText: "card 19" }).click();
    await soon(textAt(page, "details[open]")).toContain("id: 19");

    const next = await serve(scratch(), "run", ORDERS, "fatal=1", "--ui", new URL(url).port);
    await soon(textAt(page, "header")).toMatch(/running[^]*fatal/);
    next.child.kill("SIGKILL");
    await soon(textAt(page, "#state")).toBe("disconnected");
  });

  test("shows a failed, stored run with each failure's input, attempts and stack, and follows its resumption", async () => {
    const folder = scratch({ go: "" });
    const command = ["run", ORDERS, "fatal=1", "--journal", "run.db"];
    expect((await millrace(folder, ...command)).code).toBe(1);
    const { url, child, ended } = await serve(folder, "inspect", "run.db", "--port", "0");
    const page = await visit(url);
    await soon(textAt(page, "#state")).toBe("failed");
    expect(await page.getByRole("alert").innerText()).toBe("orders/settle: the bank is closed");
    expect(await textAt(page, "#failures-title")()).toBe("11 failures");
    await soon(textAt(page, "#unhandled")).toMatch(/Input\s+\{ results: 90, failures: 10 \}[^]*orders\.ts:\d+/);

    await page.locator(".shape", { hasText: "charge" }).click();
    expect(await textAt(page, "#facts")()).toContain("90 done, 10 failed, 10 retries");
    expect(await page.locator("details:visible").count()).toBe(3);
    await page.getByRole("button", { name: "Show all 10" }).click();
    expect(await page.locator("details:visible").count()).toBe(10);
    await page.locator("summary", { hasText: "<b>card 9</b> refused" }).click();
    await soon(textAt(page, "#handled details[open]")).toMatch(/Attempts\s+2[^]*<img src=x onerror=alert\(1\)>/);
    expect(await page.locator("img, b").count()).toBe(0);
    expect(await page.content()).not.toContain("hunter2");

    writeFileSync(join(folder, "mended"), "");
    expect((await millrace(folder, ...command)).code).toBe(0);
    await soon(textAt(page, "#state")).toBe("done");
    expect(await page.locator("details").count()).toBe(10);
    expect(await page.getByRole("alert").count()).toBe(0);

    rmSync(join(folder, "run.db"));
    await soon(textAt(page, "#problem")).toContain("there is no journal");
    child.kill("SIGINT");
    expect((await ended).code).toBe(0);
  });

  test("tells a stored run that is going on from one whose process has died", async () => {
    const folder = scratch();
    const run = startMillrace(folder, "run", ORDERS, "--journal", "run.db");
    await soon(async () => (await millrace(folder, "status", "run.db")).code).toBe(0);
    const page = await visit((await serve(folder, "inspect", "run.db", "--port", "0")).url);
    await soon(rowOf(page, "orders/settle")).toMatchObject({ running: "1" });
    expect(await textAt(page, "#state")()).toBe("running");
    run.child.kill("SIGKILL");
    await soon(textAt(page, "#state")).toBe("interrupted");
  });

  test("is worked by keyboard on a flow of 100 nodes, in light and dark", async () => {
    const page = await visit((await serve(scratch(), "run", HUNDRED, "items=1000000", "--ui", "0")).url);
    const slow = "hundred/order/score/asia/asia-4";
    await soon(textAt(page, "#bottleneck")).toContain(slow);
    await soon(rowOf(page, slow)).toMatchObject({ rate: expect.stringMatching(/\/s$/) });
    expect(await page.locator(".shape").count()).toBe(103);

    const press = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const selected = textAt(page, "#detail-name");
    await press("Tab", "Enter");
    expect(await selected()).toBe(slow);
    const [card, frame] = await Promise.all([".shape.selected", "#canvas"].map((it) => page.locator(it).boundingBox()));
    expect(card!.y).toBeGreaterThan(frame!.y);
    expect(card!.y + card!.height).toBeLessThan(frame!.y + frame!.height);
    await press("Tab", "Tab", "Tab", "Tab", "Tab", "Tab", "ArrowDown");
    expect(await selected()).toBe("hundred/order/score/asia/asia-5");
    await press("Home", "j");
    expect(await selected()).toBe("hundred/order/clean");
    expect(await page.locator(":focus").getAttribute("aria-label")).toBe("hundred/order/clean");
    await press("Escape");
    expect(await page.locator("#detail").isVisible()).toBe(false);

    const height = async () => (await page.locator(".drawing").boundingBox())!.height;
    await press("0");
    const fitted = await height();
    expect(fitted).toBeLessThanOrEqual(frame!.height);
    await press("+");
    expect(await height()).toBeCloseTo(fitted * 1.25, 0);

    const colours = `[getComputedStyle(document.body).color, getComputedStyle(document.querySelector(".name")).fill]`;
    expect(await page.evaluate(colours)).toEqual(["rgb(28, 36, 48)", "rgb(28, 36, 48)"]);
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await page.evaluate(colours)).toEqual(["rgb(230, 234, 240)", "rgb(230, 234, 240)"]);
  });

  test("shows names as text", async () => {
    const name = "<img src=x onerror=alert(1)>&lt;";
    const folder = scratch(flowFile(`export default flow("${name}").step("${name}", () => sleep(60_000));`));
    const page = await visit((await serve(folder, "run", "f.ts", `a=${name}`, "--ui", "0")).url);
    await soon(textAt(page, "tbody button")).toBe(name);
    expect(await page.locator("h1, .name, .box text").allTextContents()).toEqual([name, name, name]);
    expect(await page.locator("img").count()).toBe(0);
  });
});
