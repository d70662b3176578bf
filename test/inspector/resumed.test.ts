import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { flowFile, millrace, scratch } from "../cli/support.js";
import { executablePath, nodeButton, rowOf, soon, textAt, visit } from "./browser.js";
import { release, serve } from "./support.js";

const ROWS = `id\n${Array.from({ length: 1000 }, (_, id) => `${String(id).padStart(4, "0")}\n`).join("")}`;
/** One row in 25 fails. Those from 500 on wait for a file named `go`. */
const JOB = flowFile(`import { existsSync } from "node:fs"; import { readCsv } from "millrace/files";
  const row = flow("row")
    .step("quote", async ({ id }) => {
      while (id >= 500 && !existsSync("go")) await sleep(10);
      if (id % 25 === 7) throw new Error("no price for " + id);
      return id;
    })
    .step("sign", (id) => id);
  export default flow("job").mapJoin(() => readCsv("rows.csv"), row, { into: count(), onError: count() });`);

describe.skipIf(!executablePath)("the inspector, on a run that is resumed", () => {
  test("shows what a kill left and how to resume, and then goes on from there to an unbroken run's counts", async () => {
    const folder = scratch({ ...JOB, "rows.csv": ROWS });
    const command = ["run", "f.ts", "--journal", "run.db", "--fresh", "--ui", "0"];
    const first = await serve(folder, ...command);
    const stored = await visit((await journalServed(folder)).url);
    await soon(rowOf(stored, "job/row")).toMatchObject({ done: "480", failed: "20" });
    first.child.kill("SIGKILL");
    await soon(textAt(stored, "#state")).toBe("interrupted");
    expect(await rowOf(stored, "job/row/quote")()).toMatchObject({ done: "480", failed: "20", running: "" });
    expect(await stored.locator("#canvas").textContent()).not.toMatch(/running|waiting/);
    expect(await textAt(stored, "#failures-title")()).toBe("20 failures");
    expect(await textAt(stored, "#outlook")()).toBe("50%");
    expect(await textAt(stored, "#resume-command")()).toMatch(/cli\.js run f\.ts --journal run\.db --ui 0$/);
    const status = (await millrace(folder, "status", "run.db")).stdout;
    expect(status).toMatch(/cli\.js run f\.ts --journal run\.db --ui 0\n[^]*20 failed.*, 50% through[^]*\n20 failures/);

    await stored.locator("summary", { hasText: "no price for 0032" }).click();
    await nodeButton(stored, "job/row/quote").click();
    await stored.keyboard.press("+");
    const zoomed = await stored.locator(".drawing").getAttribute("width");

    const second = await serve(folder, ...command.filter((word) => word !== "--fresh"));
    const live = await visit(second.url);
    await soon(textAt(live, "#outlook")).toMatch(/^50%/);
    expect(await textAt(live, "#failures-title")()).toBe("20 failures");
    release(folder);
    expect((await second.ended).stderr).toContain("1,000 read = 960 written + 0 filtered + 40 failed\n");
    for (const page of [live, stored]) {
      await soon(textAt(page, "#state")).toBe("done");
      expect(await rowOf(page, "job/row/quote")()).toMatchObject({ done: "960", failed: "40" });
      expect(await rowOf(page, "job/row/sign")()).toMatchObject({ done: "960" });
      expect(await textAt(page, "#failures")()).toMatch(/^40 failures[^]*40 alike at job\/row\/quote/);
    }
    expect(await stored.locator("#resume").isVisible()).toBe(false);
    expect(await stored.locator(".drawing").getAttribute("width")).toBe(zoomed);
    expect(await textAt(stored, "#detail-name")()).toBe("job/row/quote");
    expect(await textAt(stored, "details[open]")()).toContain("no price for 0032");
  });

  test("forgets a failure that has been mended", async () => {
    const folder = scratch(
      flowFile(`import { existsSync } from "node:fs";
        const check = node("check", (n) => { if (n === 50 && !existsSync("mended")) throw new Error("no"); return n; });
        export default flow("job").mapJoin(() => Array.from({ length: 100 }, (_, n) => n), check, { into: count() })
          .step("last", async () => { while (!existsSync("go")) await sleep(10); });`),
    );
    expect((await millrace(folder, "run", "f.ts", "--journal", "run.db")).code).toBe(1);
    writeFileSync(join(folder, "mended"), "");
    const page = await visit((await serve(folder, "run", "f.ts", "--journal", "run.db", "--ui", "0")).url);
    await soon(textAt(page, "#state")).toBe("running");
    release(folder);
    await soon(textAt(page, "#state")).toBe("done");
    expect(await rowOf(page, "job/check")()).toMatchObject({ failed: "" });
    expect(await page.locator("#canvas").textContent()).toMatch(/^(?!.*failed).*100 done/s);
    expect(await textAt(page, "#failures-title")()).toBe("No failures");
  });
});

async function journalServed(folder: string) {
  await soon(async () => (await millrace(folder, "status", "run.db")).code).toBe(0);
  return serve(folder, "inspect", "run.db", "--port", "0");
}
