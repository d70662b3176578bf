import { rmSync, writeFileSync } from "node:fs";
import { flow, node, run, stateful, stream, toArray, type RunOptions } from "millrace";
import { writeCsv } from "millrace/files";
import { describe, expect, it } from "vitest";
import { loadSqlite } from "../../src/durable/sqlite/driver.js";
import { failureOf } from "../conformance/trial.js";
import { crashesOf, restore, upTo, valueOf } from "../journal/support.js";
import * as jobs from "./fixtures/jobs.js";
import { asText, jobIn, textOf } from "./support.js";

const { called } = jobs;

/** A run of steps that each add their name, which has failed at item 2 in the step "b". */
async function stoppedRun(names = "abc") {
  const job = jobIn(4);
  let isBroken = true;
  const step = (name: string) => (text: string, context: any) => {
    if (isBroken && name === "b" && text.startsWith("2")) throw new Error("broken");
    return called(name)(text, context) + name;
  };
  const nodes = Object.fromEntries([..."abcx"].map((name) => [name, node(name, step(name))]));
  const flowOf = (steps: string) =>
    flow<any>("job").mapJoin(
      ({ length }) => upTo(length).map(String),
      [...steps].reduce((item, name) => item.step(nodes[name]), flow<string>("item")),
      { concurrency: 1 },
    );
  await failureOf(job.run(flowOf(names)));
  isBroken = false;
  return { ...job, flowOf };
}

/** Gives the message, once it has seen that no file has changed. */
async function refusalOf(job: Pick<ReturnType<typeof jobIn>, "files" | "calls">, running: () => Promise<unknown>) {
  const files = job.files();
  const { code, message } = await failureOf(running());
  expect([code, job.calls]).toEqual(["JOURNAL_MISMATCH", []]);
  expect(asText(job.files())).toEqual(asText(files));
  return message;
}

function logged() {
  const messages: string[] = [];
  return { messages, observer: { onLog: ({ node, message }: any) => void messages.push(`${node}: ${message}`) } };
}

describe("an edit", () => {
  it("needs no flag where no item has got past", async () => {
    const job = await stoppedRun();
    const edited = job.flowOf("abc").step("count", (all) => all.length);
    expect(await job.run(edited)).toBe(4);
    expect(job.calls.map(textOf)).toEqual(["b 2a", "c 2ab", "a 3", "b 3a", "c 3ab"]);
  });

  it("that items have got past is refused with the counts, and accepted at any commit with finished work as it was", async () => {
    const job = await stoppedRun();
    expect(await refusalOf(job, () => job.run(job.flowOf("abxc")))).toMatch(
      /job\/item\/x was added, and 2 items .*--accept-changes/,
    );
    await job.everyCrash(
      () => job.run(job.flowOf("abxc"), { acceptChanges: true }),
      (result) => expect(result).toEqual(["0abc", "1abc", "2abxc", "3abxc"]),
    );
    expect(await job.run(job.flowOf("abxc"))).toHaveLength(4);
  });

  it.each([
    ["abc", "ac", "is at job/item/b, which is gone"],
    ["abc", "bc", "has just finished job/item/a, which is gone"],
    ["abc", "cab", "has yet to run job/item/c, which now lies behind it"],
    ["xabc", "abxc", "has finished job/item/x, which now lies ahead of it"],
    ["aabc", "aaabc", "shares its address"],
  ])("from %s to %s cannot be placed, and both ways out work", async (was, now, reason) => {
    const job = await stoppedRun(was);
    for (const acceptChanges of [false, true]) {
      expect(await refusalOf(job, () => job.run(job.flowOf(now), { acceptChanges }))).toContain(reason);
    }
    expect(await job.run(job.flowOf(was))).toEqual(upTo(4).map((n) => n + was));
    expect(await job.run(job.flowOf(now), { fresh: true })).toEqual(upTo(4).map((n) => n + now));
  });

  it("of the input is refused until it is accepted", async () => {
    const job = await stoppedRun();
    const resume = (options: RunOptions) => job.run(job.flowOf("abc"), options, { note: "new" });
    expect(await refusalOf(job, () => resume({}))).toMatch(/another input.*--accept-changes/);
    expect(await resume({ acceptChanges: true })).toHaveLength(4);
    expect(job.calls).toHaveLength(5);
  });

  it("of a function's body resumes, with a warning", async () => {
    const job = jobIn();
    const { messages, observer } = logged();
    const flowOf = (fn: (n: number) => number) =>
      flow("job").mapJoin(() => upTo(4), flow<number>("item").step("f", fn), { concurrency: 1 });
    await failureOf(job.run(flowOf((n) => (n < 2 ? n : (n as any).crash()))));
    expect(
      await job.run(
        flowOf((n) => -n),
        { observer },
      ),
    ).toEqual([0, 1, -2, -3]);
    expect(messages).toEqual([expect.stringMatching(/^job\/item\/f: .* edited since 2 items passed/)]);
  });

  it("that gives a failing join onError resumes, and its failures can be retried", async () => {
    const job = jobIn(4);
    const flowOf = (options: object) => flow("job").mapJoin(() => upTo(4), jobs.item, { concurrency: 1, ...options });
    job.setBad(2);
    await failureOf(job.run(flowOf({})));
    const mended = flowOf({ onError: toArray() });
    expect(await job.run(mended)).toMatchObject({
      results: [0, 1, 3],
      failures: [{ input: 2 }],
    });
    job.setBad();
    expect(await job.run(mended, { retryFailed: true })).toEqual({ results: upTo(4), failures: [] });
  });

  it("that mends failed items by adding a step before the one that failed goes with retryFailed", async () => {
    const job = jobIn();
    const parse = (text: string) => (/^\d$/.test(text) ? Number(text) : (text as any).crash());
    const start = flow<string>("item").step("fetch", called("fetch"));
    const flowOf = (item: any) => flow("job").mapJoin(() => ["1", " 2", "3"], item, { onError: toArray() });
    await job.run(flowOf(start.step("parse", parse)));
    const mended = flowOf(start.step("trim", (text) => text.trim()).step("parse", parse));
    await job.everyCrash(
      () => job.run(mended, { retryFailed: true, acceptChanges: true }),
      (result, { after }) => expect([result, after]).toEqual([{ results: [1, 2, 3], failures: [] }, []]),
    );
  });

  it("keeps a node's state, and the flows that wait to be dispatched, at any commit", async () => {
    const job = jobIn();
    const number = stateful(
      "number",
      () => ({ next: 0 }),
      (state) => state.next++,
    );
    const flowOf = (start: (name: string) => any) => {
      const leaf = start("leaf").call(jobs.item).step(number);
      const seed = start("seed").mapDispatch(() => upTo(6), leaf, { concurrency: 1 });
      return start("job").gather(() => [0], seed, { onError: toArray() });
    };
    const numbers: unknown[] = [];
    const observer = {
      onLog() {},
      onDispatched: ({ node, result }: any) => void (node.endsWith("leaf") && numbers.push(result)),
    };
    const { crashes } = await crashesOf(job.folder, () => job.run(flowOf(flow)));
    for (const { files } of crashes.slice(0, -6)) {
      restore(job.folder, files);
      await job.run(
        flowOf((name) => flow(name).step("added", (value) => value)),
        { acceptChanges: true, observer },
      );
      expect(numbers.splice(0).at(-1)).toBe(5);
    }
  });

  it("that adds a step to the end of a finished run runs only that", async () => {
    const job = jobIn(3);
    await job.run(jobs.intoArray);
    const longer = jobs.intoArray.step("count", ({ results }: any) => results.length);
    expect(await job.run(longer, { acceptChanges: true })).toBe(3);
    expect(job.calls).toEqual([]);
  });
});

describe("retryFailed", () => {
  it("needs acceptChanges to run a later step with effects again, under a new id", async () => {
    const job = jobIn(3);
    const withMail = jobs.intoArray.step("mail", ({ results }: any, context: any) =>
      called("mail")(results.length, context),
    );
    job.setBad(1);
    await job.run(withMail);
    const { id } = job.calls.at(-1)!;
    job.setBad();
    expect(await refusalOf(job, () => job.run(withMail, { retryFailed: true }))).toMatch(
      /job\/mail again.*--accept-changes/,
    );
    const ids = new Set<string>();
    await job.everyCrash(
      () => job.run(withMail, { retryFailed: true, acceptChanges: true }),
      (result, { after }) => {
        expect(result).toBe(3);
        for (const call of after) if (call.name === "mail") ids.add(call.id);
      },
    );
    expect([ids.size, ids.has(id)]).toEqual([1, false]);
  });

  it("mends two joins in a row", async () => {
    const job = jobIn(4);
    const second = jobs.intoArray.mapJoin(
      ({ results }: any) => results.map((n: number) => n + 10),
      flow("next").call(jobs.item),
      { onError: toArray() },
    );
    job.setBad(1, 12);
    expect((await job.run(second)).results).toEqual([10, 13]);
    job.setBad(13);
    expect((await job.run(second, { retryFailed: true, acceptChanges: true })).results).toEqual([10, 11, 12]);
    job.setBad();
    expect((await job.run(second, { retryFailed: true })).results).toEqual([10, 11, 12, 13]);
    expect(job.calls.map(textOf)).toEqual(["check 13", "last 13"]);
  });

  it("keeps a stateful node's state and a distinct's keys", async () => {
    const job = jobIn();
    const number = stateful(
      "number",
      () => ({ next: 0 }),
      (state, n: number) => `${state.next++}:${n}`,
    );
    const item = jobs.item.distinct("once", (n: number) => n % 2).step(number);
    const numbered = flow("job").mapJoin(() => upTo(4), item, { concurrency: 1, onError: toArray() });
    job.setBad(1, 2, 3);
    await job.run(numbered);
    job.setBad();
    expect((await job.run(numbered, { retryFailed: true })).results).toEqual(["0:0", "1:1"]);
  });

  const inner = flow("job").mapJoin(
    () => [0],
    flow("group").mapJoin(() => upTo(3), jobs.item, { onError: toArray() }),
  );
  const own = flow("job").mapJoin(() => upTo(3), jobs.item, {
    into: { open: () => ({ add() {}, finish() {} }) },
    onError: toArray(),
  });
  it.each([
    ["an inner join", inner, "inside another join"],
    ["a collector that is not reopenable", own, "not reopenable"],
  ])("is refused for %s, and fresh works", async (_, refused, reason) => {
    const job = jobIn();
    job.setBad(1);
    await job.run(refused);
    job.setBad();
    expect(await refusalOf(job, () => job.run(refused, { retryFailed: true }))).toMatch(RegExp(`${reason}.*--fresh`));
    await job.run(refused, { fresh: true });
    expect(job.calls).toHaveLength(9);
  });

  it.each([
    ["gone", (path: string) => rmSync(path)],
    ["edited", (path: string) => writeFileSync(path, "n\nmine\n")],
  ])("runs nothing if the output is %s, and loses no failure", async (_, damage) => {
    const job = jobIn();
    job.setBad(1);
    await job.run(jobs.intoFile);
    const out = job.files().get("out")!;
    damage(job.file("out"));
    job.setBad();
    await failureOf(job.run(jobs.intoFile, { retryFailed: true }));
    expect([job.calls, job.lines("rejects").length]).toEqual([[], 1]);
    writeFileSync(job.file("out"), out);
    await job.run(jobs.intoFile, { retryFailed: true });
    expect([job.lines("out").length, job.lines("rejects")]).toEqual([9, []]);
  });

  it("gives a stream's reader only the results that were missing", async () => {
    const job = jobIn();
    const item = flow<number>("item").step("check", (n) => (isBroken && n % 2 ? Promise.reject(new Error("odd")) : n));
    const read = async (retryFailed: boolean) => {
      const results = [];
      for await (const n of stream(item, upTo(4), { journal: job.journal, onError() {}, retryFailed })) results.push(n);
      return results;
    };
    let isBroken = true;
    expect(await read(false)).toEqual([0, 2]);
    isBroken = false;
    expect(await read(true)).toEqual([1, 3]);
  });

  it("lists again a row that could not be read", async () => {
    const job = jobIn();
    writeFileSync(job.file("in.csv"), "n,note\n0,a\n1,b\n2,too,many\n3,c\n");
    job.setBad(1);
    await job.run(jobs.intoFile);
    job.setBad();
    await job.run(jobs.intoFile, { retryFailed: true });
    expect([job.lines("out"), job.lines("rejects")]).toEqual([["n", "0", "3", "1"], [expect.stringContaining("many")]]);
  });

  it("is suggested by a finished run that has failures", async () => {
    const job = jobIn();
    const { messages, observer } = logged();
    job.setBad(1);
    await job.run(jobs.intoArray);
    await job.run(jobs.intoArray, { observer });
    expect(messages).toEqual([expect.stringMatching(/nothing runs.*--retry-failed/)]);
  });

  it("says so if there is nothing to retry", async () => {
    const job = jobIn();
    const { messages, observer } = logged();
    await job.run(jobs.intoArray);
    expect((await job.run(jobs.intoArray, { retryFailed: true, observer })).results).toEqual(upTo(8));
    expect(messages).toEqual([expect.stringContaining("no failures to retry")]);
  });

  it("is refused if the input file has changed, since it would not read that, and both ways out work", async () => {
    const job = jobIn();
    job.setBad(1);
    await job.run(jobs.intoFile);
    writeFileSync(job.file("in.csv"), "n\n77");
    job.setBad();
    const { code, message } = await failureOf(job.run(jobs.intoFile, { retryFailed: true }));
    expect([code, message]).toEqual(["SOURCE_CHANGED", expect.stringMatching(/in.csv.*--again.*--accept-changes/)]);
    await job.run(jobs.intoFile, { retryFailed: true, acceptChanges: true });
    expect(job.lines("out")).toHaveLength(9);
    await job.run(jobs.intoFile, { again: true });
    expect(job.lines("out")).toEqual(["n", "77"]);
  });
});

describe("a finished journal", () => {
  const pad = flow<number>("item")
    .distinct("once", (n) => n)
    .call(jobs.pureItem)
    .step("pad", (n) => ({ n, text: "x".repeat(200) }));
  const padded = flow<any>("job").mapJoin(({ length }) => upTo(length), pad, {
    into: ({ folder }) => writeCsv(`${folder}/out`),
    onError: toArray(),
  });
  const rowsIn = (path: string) => {
    const db = new (loadSqlite().DatabaseSync)(path);
    const count = ["lists", "keys", "states"].reduce(
      (sum, table) => sum + Number(valueOf(db, `SELECT count(*) FROM ${table}`)),
      0,
    );
    db.close();
    return count;
  };

  it("keeps no results beside its failures, and no keys once those are mended", async () => {
    const job = jobIn(3000);
    job.setBad(5);
    await job.run(padded);
    expect(job.files().get("run.db")!.length).toBeLessThan(job.files().get("out")!.length / 3);
    job.setBad();
    await job.run(padded, { retryFailed: true });
    // The note of its output file.
    expect(rowsIn(job.journal)).toBe(1);
  });
});

describe("a value that grows at every step", () => {
  const line = "x".repeat(150);
  const growing = {
    loop: flow<string[]>("job").loop(
      flow<string[]>("turn").step("add", (all) => [...all, line]),
      { until: (all) => all.length === 400 },
    ),
    state: flow("job").mapJoin(
      () => upTo(400),
      flow<number>("item").step(
        stateful(
          "all",
          () => [] as string[],
          (all, _: number) => all.push(line),
        ),
      ),
    ),
  };

  it.each([
    ["loop", "Pass on only"],
    ["state", "Divide it with key"],
  ] as const)("in a %s is told so once, under a journal only", async (name, advice) => {
    const { messages, observer } = logged();
    await run(growing[name] as any, [], { observer });
    await run(growing[name] as any, [], { observer, journal: jobIn().journal });
    expect(messages).toEqual([expect.stringMatching(RegExp(`square of the job.*${advice}`))]);
  });
});
