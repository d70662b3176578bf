import { readFileSync, writeFileSync } from "node:fs";
import { flow, run, start, toArray, type Context } from "millrace";
import { expect, it, vi } from "vitest";
import { failureOf } from "../conformance/trial.js";
import { upTo, workspace } from "../journal/support.js";

const byHand = { cache: { version: 1 } };

it("an equal call in another run outlives the cancellation of the one that it waited for", async () => {
  const cache = workspace().file("cache.db");
  let calls = 0;
  const hangOnce = (n: number, { signal }: Context) =>
    ++calls > 1 ? n : new Promise((resolve) => signal.addEventListener("abort", () => resolve("half an answer")));
  const job = flow<number>("job").step("ask", hangOnce, byHand);
  const first = start(job, 7, { cache });
  await vi.waitUntil(() => calls === 1);
  const second = start(job, 7, { cache });
  await vi.waitUntil(() => second.stats().nodes.some(({ waiting }) => waiting === 1));
  first.cancel();
  await failureOf(first.done);
  expect([await second.done, await run(job, 7, { cache }), calls]).toEqual([7, 7, 2]);
});

it("keeps a filter's verdict, undefined, and a result without the value that it is added to", async () => {
  const cache = workspace().file("cache.db");
  let calls = 0;
  const cached = { cache: { version: 1, key: ({ n }: { n: number }) => n } };
  const item = flow<{ n: number; note: string }>("item")
    .filter("odd", ({ n }) => ++calls && n % 2, cached)
    .step("nothing", () => void ++calls, { ...cached, as: "answer" });
  const job = flow<string>("job").mapJoin((note) => upTo(2).map((n) => ({ n, note })), item);
  await run(job, "old", { cache });
  expect(await run(job, "new", { cache })).toStrictEqual([{ n: 1, note: "new", answer: undefined }]);
  expect(calls).toBe(3);
});

it("refuses a step whose version cannot be known before anything runs, and its advice works", async () => {
  const { file, journal } = workspace();
  let calls = 0;
  const job = (cache: any) => flow("job").step("count", () => ++calls, { cache });
  const options = { cache: file("cache.db"), journal, again: true };
  expect((await failureOf(run(job(true), undefined, options))).message).toMatch(/job\/count: .*calls.*version/);
  expect([
    await run(job({ version: 1 }), undefined, options),
    await run(job({ version: 1 }), undefined, options),
  ]).toEqual([1, 1]);
});

it("stops a run past its handlers if the file is damaged, and never gives a wrong value", async () => {
  const cache = workspace().file("cache.db");
  const item = flow<number>("item")
    .step("text", (n) => `answer ${n}`, byHand)
    .recover("never", () => "recovered");
  const job = flow<number>("job").mapJoin(upTo, item, { onError: toArray() });
  await run(job, 20, { cache });
  writeFileSync(cache, readFileSync(cache, "latin1").replaceAll("answer 7", "answer 8"), "latin1");
  expect(await failureOf(run(job, 20, { cache }))).toMatchObject({
    code: "CACHE_FAILED",
    message: expect.stringMatching(/damaged/),
  });
});
