import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { flowFile, launch, millrace, scratch } from "./support.js";

const fileOf = (body: string) =>
  flowFile(`import { existsSync } from "node:fs"; import { batched, limiter } from "millrace";
    const range = (length) => () => [...Array(length).keys()];\n${body}`);
const runOf = (body: string, ...flags: string[]) => millrace(scratch(fileOf(body)), "run", "f.ts", ...flags);
const commandIn = (stderr: string) => /^To .*:\n {2}(.*)/m.exec(stderr)?.[1];

describe("--follow", () => {
  const linesOf = (stderr: string) => stderr.replace(/<?[\d.]+k? [µm]?s\b/g, "T").match(/^\[.*/gm);

  test.each(["0", "2"])("prints one item's value after each step, with %s threads", async (threads) => {
    const { stderr } = await runOf(
      `const item = flow("item")
        .step("load", ({ id }) => ({ id, token: "hush" }), { offload: true })
        .step("tag", (row) => ({ ...row, tag: 1 }), { offload: true })
        .step("flaky", (row, { attempt }) => { if (attempt < 2) throw new Error("busy"); return row; }, { retry: { delayMs: 1 } })
        .step(batched("ids", (rows) => rows.map(({ id }) => id), { size: 10, waitMs: 1 }))
        .branch(() => "only", { only: node("zero", () => 0) })
        .step("same", (n) => n + 1, { cache: { version: "1" } })
        .filter("none", () => false);
      export default flow("job").mapJoin(() => range(50)().map((id) => ({ id })), item, { concurrency: 1 });`,
      ...["--follow", "id=7", "--threads", threads, "-q", "id=8"],
    );
    expect(linesOf(stderr)).toEqual([
      "[id=7] job/item (begins): { id: 7 }",
      "[id=7] job/item/load (T): { id: 7, token: '***' }",
      "[id=7] job/item/tag (T): { id: 7, token: '***', tag: 1 }",
      "[id=7] job/item/flaky (attempt 1, failed, T): busy",
      "[id=7] job/item/flaky (attempt 2, T): { id: 7, token: '***', tag: 1 }",
      "[id=7] job/item/ids (T): 7",
      "[id=7] job/item/only/zero (T): 0",
      "[id=7] job/item/same (cached): 1",
      "[id=7] job/item/none (filtered, T)",
      "[id=7] job/item (filtered at job/item/none, T in all)",
    ]);
  });

  test("finds items in a join that travels whole, from the step that gives them the property", async () => {
    const { stderr } = await runOf(
      `const item = flow("item").step("wrap", (n) => ({ a: { b: n % 2500 } })).step("open", ({ a }) => a.b);
      export default flow("job").mapJoin(range(5000), item, { offload: true, into: count() });`,
      ...["--follow", "a.b=2400", "--follow", "typo=1"],
    );
    expect(linesOf(stderr)).toEqual(
      ["a.b=2400", "a.b=2400 #2"].flatMap((label) => [
        `[${label}] job/item/wrap (T): { a: { b: 2400 } }`,
        `[${label}] job/item/open (T): 2400`,
        `[${label}] job/item (done, T in all)`,
      ]),
    );
    expect(stderr).toContain("No item had typo=1.");
  });

  test("needs a property and a value", async () => {
    const { code, stderr } = await runOf("", "--follow", "7");
    expect([code, stderr]).toEqual([2, expect.stringContaining("such as id=42")]);
  });
});

describe("the summary", () => {
  test("counts cache hits, and what a gather's limits left out", async () => {
    const { stderr } = await runOf(`
      const page = flow("page").step("get", (n) => n, { cache: { version: "1" } }).mapDispatch((n) => [n + 1], () => page);
      export default flow("job")
        .gather(range(1), page, { maxDepth: 2, into: count(), name: "deep" })
        .gather(range(10), node("wide", (n) => n), { maxItems: 4, into: count() })
        .mapJoin(() => [0, 0, 0], node("again", (n) => n, { cache: { version: "1" } }), { concurrency: 1 });`);
    expect(stderr).toMatch(/with 2 cache hits\n.* 3 read.*; maxDepth left out 1\n.* 4 read.*; maxItems left out 6\n/);
  });

  const MENDABLE = `const check = node("check", (n) => { if (n % 2 && !existsSync("mended")) throw new Error("odd"); return n; });`;
  const mend = (folder: string, stderr: string) => {
    writeFileSync(join(folder, "mended"), "");
    return launch(folder, "sh", ["-c", commandIn(stderr)!]).ended;
  };

  test("offers a command that retries failed items, and then says under -q that nothing ran", async () => {
    const folder = scratch(
      fileOf(`${MENDABLE} export default flow("job").mapJoin(range(4), check, { onError: count() });`),
    );
    const { stderr } = await millrace(folder, "run", "f.ts", "--journal", "j.db", "--again", "--no-cache");
    expect(commandIn(stderr)).toMatch(/ run f\.ts --journal j\.db --no-cache --retry-failed$/);
    const retried = await mend(folder, stderr);
    expect([JSON.parse(retried.stdout), commandIn(retried.stderr)]).toEqual([
      { results: [0, 1, 2, 3], failures: 0 },
      undefined,
    ]);
    expect((await millrace(folder, "run", "f.ts", "--journal", "j.db", "-q")).stderr).toContain("so nothing runs");
  });

  test.each([
    ["no journal", `.mapJoin(range(4), check, { onError: count() })`, []],
    [
      "an inner join",
      `.mapJoin(range(1), flow("in").mapJoin(range(4), check, { onError: count() }))`,
      ["--journal", "j"],
    ],
    [
      "a collector that cannot be reopened",
      `.mapJoin(range(4), check, { onError: count(), into: { open: () => ({ add() {}, finish() {} }) } })`,
      ["--journal", "j"],
    ],
  ])("offers no retry with %s", async (_, arrow, flags) => {
    const { code, stderr } = await runOf(`${MENDABLE} export default flow("job")${arrow};`, ...flags);
    expect([code, stderr.includes("2 failed"), commandIn(stderr)]).toEqual([0, true, undefined]);
  });

  test("gives a resume command without the flags that have had their effect", async () => {
    const folder = scratch(fileOf(`${MENDABLE} export default flow("job").mapJoin(range(4), check);`));
    const flags = ["--again", "--accept-changes", "--cache", "--again", "--follow", "a=1", "--journal", "j.db"];
    const { stderr } = await millrace(folder, "run", "f.ts", ...flags);
    expect(commandIn(stderr)).toMatch(/ run f\.ts --cache --again --follow a=1 --journal j\.db$/);
    expect((await mend(folder, stderr)).stdout).toBe("[0,1,2,3]\n");
  });

  test("resumes with --retry-failed after too many failures", async () => {
    const folder = scratch(
      fileOf(`${MENDABLE} export default flow("job").mapJoin(range(6), check, { onError: count(), maxFailures: 1 });`),
    );
    const { stderr } = await millrace(folder, "run", "f.ts", "--journal", "j.db");
    expect(JSON.parse((await mend(folder, stderr)).stdout)).toEqual({ results: [0, 1, 2, 3, 4, 5], failures: 0 });
  });
});

test.each(["text", "json"])("credentials are hidden in errors and logs, as %s", async (format) => {
  const { stderr } = await runOf(
    `const secret = ["hu", "sh"].join(""), url = "https://example.com/?token=" + secret;
    export default flow("job").step("make", () => ({ password: 424242, url })).step("fail", (_, { log }) => {
      log("calling " + url, { headers: { authorization: "Bearer " + secret } });
      throw new Error("no " + url, { cause: new Error("sent authorization: 'Bearer " + secret + "'") });
    });`,
    ...["--log-format", format, "-v"],
  );
  expect(stderr).toMatch(/calling[^]*token=\*\*\*[^]*Bearer \*\*\*/);
  expect(stderr).not.toMatch(/hush|424242/);
});
