import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setImmediate, setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { count, flow, groupBy, node, run, start, stateful, stream, toArray } from "millrace";
import { readLines, writeJsonl } from "millrace/files";
import { Graph } from "millrace/graph";
import { describe, expect, it, vi } from "vitest";
import richValues, { rich } from "./fixtures/rich-values.js";
import { afterEachCommit, CLI, crashesOf, fixture, outputsIn, quiet, restore, upTo, workspace } from "./support.js";

const fail = (message = "broken"): never => {
  throw new Error(message);
};

/** A step that fails for one value until it is mended. */
function faulty<T>(bad: T) {
  let mended = false;
  return {
    step: flow<T>("item").step("check", (value) => (!mended && value === bad ? fail() : value)),
    mend: () => void (mended = true),
  };
}

describe("a resumed run", () => {
  it.each([
    ["an invalid date", new Date(NaN)],
    ["maps nested 1,000 deep", upTo(1000).reduce((inner: unknown) => new Map([[1, inner]]), 0)],
  ])("knows its input again if that is %s", async (_, input) => {
    const options = { journal: workspace().journal, observer: quiet };
    let calls = 0;
    const counting = flow<unknown>("counting").step("count", () => ++calls);
    expect([await run(counting, input, options), await run(counting, input, options)]).toEqual([1, 1]);
  });

  it("returns the stored result of a finished run, and calls nothing", async () => {
    const { journal } = workspace();
    const value = {
      at: new Date(5),
      big: 2n ** 80n,
      bytes: Buffer.from([0, 255]),
      list: new Float32Array([0.5]),
      map: new Map([[NaN, undefined]]),
    };
    expect(
      await run(
        flow("make").step("it", () => value),
        undefined,
        { journal },
      ),
    ).toStrictEqual(value);
    expect(
      await run(
        flow("make").step("it", () => fail()),
        undefined,
        { journal },
      ),
    ).toStrictEqual(value);
  });

  it("has the same dates, big integers and bytes as a fresh and a threaded one", async () => {
    const { folder, journal } = workspace();
    const options = { threads: 1, module: fixture("rich-values.js") };
    expect(await run(richValues, undefined, { threads: 0 })).toStrictEqual(rich());
    const { settled, crashes } = await crashesOf(folder, () => run(richValues, undefined, { ...options, journal }));
    expect(settled).toStrictEqual({ status: "fulfilled", value: rich() });
    for (const { files } of crashes) {
      restore(folder, files);
      expect(await run(richValues, undefined, { ...options, journal })).toStrictEqual(rich());
    }
  });

  it("runs only failed and unfinished steps after a failure and a fix", async () => {
    const { journal } = workspace();
    const calls: string[] = [];
    const version = (parse: (n: number) => number) => {
      const item = flow<number>("item")
        .step("fetch", (n) => (calls.push(`fetch ${n}`), n))
        .step("parse", (n) => (calls.push(`parse ${n}`), parse(n)));
      return flow("job").mapJoin(() => upTo(4), item, { concurrency: 1 });
    };
    await expect(
      run(
        version((n) => (n === 2 ? fail() : n)),
        undefined,
        { journal },
      ),
    ).rejects.toMatchObject({ code: "STEP_FAILED" });
    calls.length = 0;
    expect(
      await run(
        version((n) => n * 10),
        undefined,
        { journal },
      ),
    ).toEqual([0, 1, 20, 30]);
    expect(calls).toEqual(["parse 2", "fetch 3", "parse 3"]);
  });

  it("tries again only the dispatched flows that failed", async () => {
    const { journal } = workspace();
    const { step, mend } = faulty(3);
    const job = flow("job")
      .mapDispatch(() => upTo(5), step)
      .step("end", () => "sent");
    await expect(run(job, undefined, { journal })).rejects.toMatchObject({ code: "STEP_FAILED" });
    mend();
    const results: unknown[] = [];
    const observer = { onDispatched: ({ result }: any) => void results.push(result) };
    expect(await run(job, undefined, { journal, observer })).toBe("sent");
    expect(results).toEqual([3]);
  });

  it("keeps a retry's count, its id and the rest of its backoff", async () => {
    const { journal } = workspace();
    const calls: { attempt: number; id: string; at: number }[] = [];
    const controller = new AbortController();
    const job = flow("job").step(
      "call",
      (_, { attempt, id }) => {
        calls.push({ attempt, id, at: Date.now() });
        if (attempt > 1) return "through";
        void setImmediate().then(() => controller.abort());
        throw Object.assign(new Error("busy"), { retryAfterMs: 200 });
      },
      { retry: { attempts: 2, delayMs: 0 } },
    );
    await expect(run(job, undefined, { journal, signal: controller.signal })).rejects.toMatchObject({
      code: "CANCELLED",
    });
    expect(await run(job, undefined, { journal })).toBe("through");
    expect(calls).toMatchObject([{ attempt: 1 }, { attempt: 2, id: calls[0].id }]);
    expect(calls[1].at - calls[0].at).toBeGreaterThanOrEqual(195);
    expect(await run(job.step("x", String), undefined, { journal, fresh: true })).toBe("through");
    expect(calls[2].id).not.toBe(calls[0].id);
  });

  it("runs pure steps again, which may pass on what cannot be stored", async () => {
    const { journal } = workspace();
    let parses = 0;
    const parse = (text: string) => (parses++, new URL(text));
    const job = (host: (url: URL) => string, pure = true) =>
      flow<string>("job").step("parse", parse, { pure }).step("host", host);
    await expect(
      run(
        job(() => fail()),
        "http://a/",
        { journal },
      ),
    ).rejects.toMatchObject({ code: "STEP_FAILED" });
    expect(
      await run(
        job((url) => url.host),
        "http://a/",
        { journal },
      ),
    ).toBe("a");
    expect(parses).toBe(2);
    await expect(run(job(String, false), "http://a/", { journal, fresh: true })).rejects.toMatchObject({
      code: "NOT_SERIALIZABLE",
      node: "job/parse",
    });
  });

  it("commits before each step that has effects, and not before a pure one", async () => {
    const { journal } = workspace();
    const events: string[] = [];
    afterEachCommit(() => void (events.at(-1) === "commit" || events.push("commit")));
    const note = (name: string) => node(name, () => events.push(name), { pure: name.startsWith("pure") });
    const job = flow("job").step(note("a")).step(note("pure b")).step(note("c")).call(note("d")).step(note("e"));
    await run(job, undefined, { journal });
    expect(events.join()).toBe("commit,a,pure b,commit,c,commit,d,commit,e,commit");
  });

  it("does not dispatch again what a flow had dispatched before its last step", async () => {
    const { journal } = workspace();
    let sent = 0;
    const job = (last: () => unknown) =>
      flow("job")
        .dispatch(node("send", () => sent++))
        .step("last", last);
    await expect(
      run(
        job(() => fail()),
        undefined,
        { journal },
      ),
    ).rejects.toMatchObject({ code: "STEP_FAILED" });
    await run(
      job(() => 0),
      undefined,
      { journal },
    );
    expect(sent).toBe(1);
  });

  it("groups the commits of concurrent flows", async () => {
    const { journal } = workspace();
    let commits = 0;
    afterEachCommit(() => commits++);
    const item = flow<number>("item")
      .step("a", (n) => n)
      .step("b", (n) => n);
    await run(
      flow("job").mapJoin(() => upTo(2000), item),
      undefined,
      { journal },
    );
    expect(commits).toBeLessThan(1000);
  });

  it("changes a state once for a call that failed, while its failure waits for siblings to settle", async () => {
    const { folder, journal } = workspace();
    const counter = stateful(
      "counter",
      () => ({ calls: 0 }),
      (state, fails: boolean) => (++state.calls, fails ? fail() : state.calls),
    );
    const job = flow("job")
      .call(
        (f) =>
          f
            .forkJoin({
              slow: (f) => f.step("wait", () => setTimeout(10)),
              bad: (f) => f.step("yes", () => true).step(counter),
            })
            .recover("go on", () => false),
        { name: "risky" },
      )
      .step("no", () => false)
      .step(counter);
    const { settled, crashes } = await crashesOf(folder, () => run(job, undefined, { journal }));
    expect(settled).toEqual({ status: "fulfilled", value: 2 });
    for (const { files } of crashes) {
      restore(folder, files);
      expect(await run(job, undefined, { journal })).toBe(2);
    }
  });

  it("keeps the latest of many states, whether they are still in the log or in the table", async () => {
    const { journal } = workspace();
    const stops = [4000, 4100, 9000];
    const visits = stateful(
      "visits",
      () => ({ seen: 0, padding: "x".repeat(300) }),
      (state, n: number) => (n === stops[0] ? fail(String(stops.shift())) : ++state.seen),
      { key: (n) => n % 3000 },
    );
    const all = flow("all").mapJoin(() => upTo(12_000), visits);
    while (stops.length > 0) await expect(run(all, undefined, { journal })).rejects.toThrow("all/visits");
    expect(await run(all, undefined, { journal })).toEqual(upTo(12_000).map((n) => Math.floor(n / 3000) + 1));
  });

  it("calls a stateful node again whose failure no recover wanted", async () => {
    const { journal } = workspace();
    const job = (fn: () => string) =>
      flow("job")
        .call((f) => f.step(stateful("node", () => ({}), fn)), { name: "inner" })
        .recover("never", () => "", { when: () => false });
    await expect(
      run(
        job(() => fail()),
        undefined,
        { journal },
      ),
    ).rejects.toMatchObject({ code: "STEP_FAILED" });
    expect(
      await run(
        job(() => "mended"),
        undefined,
        { journal },
      ),
    ).toBe("mended");
  });

  it("counts each item once", async () => {
    const { journal } = workspace();
    const { step, mend } = faulty(3);
    const chain = () => Graph.from(upTo(5), { id: (n) => n, needs: (n) => (n > 0 ? [n - 1] : []) });
    const job = flow("job")
      .mapJoin(
        () => upTo(4),
        (f) => f.step("first", (n) => n),
        { name: "list" },
      )
      .graphJoin(chain, (f) => f.step("id", ({ vertex }) => vertex.id as number).call(step), { name: "graph" });
    await expect(run(job, undefined, { journal })).rejects.toThrow();
    mend();
    const handle = start(job, undefined, { journal });
    await handle.done;
    expect(handle.stats().nodes.flatMap(({ items }) => items ?? [])).toMatchObject([
      { read: 4, collected: 4 },
      { read: 5, collected: 5 },
    ]);
  });

  it("gives stored errors the classes that its module exports", () => {
    const { journal } = workspace();
    const script = `import { Refusal, start } from ${JSON.stringify(pathToFileURL(fixture("refusals.js")))};
      console.log((await start(process.argv[1])).failures[0].cause instanceof Refusal);`;
    const runOnce = () =>
      execFileSync(process.execPath, ["--input-type=module", "-e", script, journal], { encoding: "utf8" });
    expect([runOnce(), runOnce()]).toEqual(["true\n", "true\n"]);
  });

  it("holds values that are nested as deep as the codec allows", async () => {
    const { journal } = workspace();
    const deep = upTo(990).reduce<unknown>((inner) => ({ inner, at: new Date(0) }), null);
    const { step, mend } = faulty<unknown>("bad");
    const job = flow("job")
      .mapJoin(
        () => [deep],
        (f) => f.step("wait", (value) => value).recover("never", () => 0),
        { onError: count(), as: "kept" },
      )
      .step("mark", ({ kept }) => kept.results.length === 1 && "bad")
      .call(step);
    await expect(run(job, {}, { journal })).rejects.toMatchObject({ code: "STEP_FAILED" });
    mend();
    expect(await run(job, {}, { journal })).toBe("bad");
  });
});

describe("a source", () => {
  it.each([
    ["has other items", [0, 9, 2, 3, 4]],
    ["is shorter", [0, 1]],
  ])("that %s is refused, and the run goes on once it is restored", async (_, changed) => {
    const { journal } = workspace();
    const { step, mend } = faulty(3);
    const resume = (items: number[]) =>
      run(
        flow("job")
          .mapJoin(() => items.values(), step, { concurrency: 1 })
          .recover("hide", () => [], { when: ({ code }) => code !== "STEP_FAILED" }),
        undefined,
        { journal },
      );
    await expect(resume(upTo(5))).rejects.toMatchObject({ code: "STEP_FAILED" });
    mend();
    await expect(resume(changed)).rejects.toMatchObject({ code: "SOURCE_CHANGED", node: "job/item" });
    expect(await resume(upTo(5))).toEqual(upTo(5));
  });

  it("that is an array is not asked for again", async () => {
    const { journal } = workspace();
    const { step, mend } = faulty(700);
    await expect(
      run(
        flow("job").mapJoin(() => upTo(1000), step),
        undefined,
        { journal },
      ),
    ).rejects.toThrow();
    mend();
    expect(
      await run(
        flow("job").mapJoin(() => fail(), step),
        undefined,
        { journal },
      ),
    ).toEqual(upTo(1000));
  });

  it("that is another graph is refused", async () => {
    const { journal } = workspace();
    const resume = (ids: number[]) =>
      run(
        flow("job").graphJoin(
          () => Graph.from(ids, { id: (n) => n, needs: () => [] }),
          (f) => f.step("x", () => fail()),
        ),
        undefined,
        { journal },
      );
    await expect(resume([1])).rejects.toMatchObject({ code: "STEP_FAILED" });
    await expect(resume([2])).rejects.toMatchObject({ code: "SOURCE_CHANGED" });
  });
});

describe("a partial output", () => {
  async function interrupted() {
    const place = workspace();
    const { step, mend } = faulty("900".padEnd(1000));
    const lines = workspace().file("in.txt");
    writeFileSync(
      lines,
      upTo(1000)
        .map((n) => String(n).padEnd(1000))
        .join("\n"),
    );
    const copy = flow("copy").mapJoin(() => readLines(lines), step, { into: writeJsonl(place.file("out.jsonl")) });
    await expect(run(copy, undefined, { journal: place.journal })).rejects.toMatchObject({ code: "STEP_FAILED" });
    mend();
    const [partial] = outputsIn(place.folder).keys();
    expect(partial).toMatch(/\.partial$/);
    return { ...place, copy, partial: place.file(partial) };
  }

  it("that is missing stops the run, which goes on once it is back", async () => {
    const { journal, file, copy, partial } = await interrupted();
    const bytes = readFileSync(partial);
    rmSync(partial);
    await expect(run(copy, undefined, { journal })).rejects.toMatchObject({ cause: { code: "PARTIAL_LOST" } });
    writeFileSync(partial, bytes);
    expect(await run(copy, undefined, { journal })).toMatchObject({ rows: 1000 });
    expect(
      readFileSync(file("out.jsonl"), "utf8")
        .trim()
        .split("\n")
        .map((line) => Number(JSON.parse(line))),
    ).toEqual(upTo(1000));
  });

  it("is deleted with the run that fresh discards", async () => {
    const { folder, journal } = await interrupted();
    await run(flow("other"), 1, { journal, fresh: true });
    expect(readdirSync(folder)).toEqual(["run.db"]);
  });

  it.each(["recover", "onError"])(
    "is deleted when %s handles its join's failure, whenever the run crashes",
    async (handler) => {
      const { folder, journal, file } = workspace();
      const into = groupBy(
        (n: number) => n % 2,
        (key) => writeJsonl(file(`${key}.jsonl`)),
      );
      const bothOpen = () => vi.waitUntil(() => outputsIn(folder).size === 2, { interval: 1, timeout: 30_000 });
      const failsLast = flow<number>("item").step("check", (n) => (n === 3 ? bothOpen().then(() => fail()) : n));
      const write = flow<unknown>("write").mapJoin(() => upTo(4), failsLast, { into, concurrency: 1 });
      const job: any =
        handler === "recover"
          ? write.recover("go on", () => 0)
          : flow("all").mapJoin(() => [0], write, { onError: toArray() });
      const { crashes } = await crashesOf(folder, () => run(job, undefined, { journal }));
      expect(crashes.some(({ files }) => files.size === 3)).toBe(true);
      expect(readdirSync(folder)).toEqual(["run.db"]);
      for (const { files } of crashes) {
        restore(folder, files);
        await run(job, undefined, { journal });
        expect(readdirSync(folder)).toEqual(["run.db"]);
      }
    },
  );

  it("on standard output is written again whole, since a shell's > has emptied the file", () => {
    const { journal } = workspace();
    const print = (FAIL_AT: string) => {
      try {
        return execFileSync(process.execPath, [CLI, "run", fixture("numbers.js"), "--journal", journal], {
          encoding: "utf8",
          stdio: "pipe",
          env: { ...process.env, FAIL_AT },
        });
      } catch (error: any) {
        return error.stdout;
      }
    };
    expect(print("3")).toBe("0\n1\n2\n");
    expect(print("0")).toBe("0\n1\n2\n3\n4\n");
    const again = spawnSync(process.execPath, [CLI, "run", fixture("numbers.js"), "--journal", journal]);
    expect([again.status, String(again.stdout)]).toEqual([2, ""]);
    expect(String(again.stderr)).toContain("its rows went to the standard output of an earlier process");
  });
});

describe("a stream", () => {
  const square = flow<number>("square").step("it", async (n) => (await setImmediate(), n * n));
  const squares = (length: number) => upTo(length).map((n) => n * n);

  it.each([5, 100])("of %i goes on from the result at which its reader threw", async (length) => {
    const { journal } = workspace();
    const seen: number[] = [];
    const read = async (stopAt?: number) => {
      for await (const result of stream(square, upTo(length).values(), { journal }))
        seen.push(result === stopAt ? fail() : result);
    };
    await expect(read(9)).rejects.toThrow("broken");
    await read();
    await read();
    expect(seen).toEqual(squares(length));
  });

  it("loses no result at any crash, and repeats few", async () => {
    const { folder, journal } = workspace();
    const read = async (seen: number[], slowly: boolean) => {
      for await (const result of stream(square, upTo(30), { journal, concurrency: 4, observer: quiet })) {
        for (let turn = 0; slowly && turn < 3; turn++) await setImmediate();
        seen.push(result);
      }
      return seen;
    };
    const seen: number[] = [];
    const { crashes } = await crashesOf(
      folder,
      () => read(seen, true),
      () => seen.length,
    );
    expect(seen).toEqual(squares(30));
    for (const { files, note: had } of crashes) {
      restore(folder, files);
      const rest = await read([], false);
      expect(rest).toEqual(squares(30).slice(30 - rest.length));
      expect(had + rest.length).toBeGreaterThanOrEqual(30);
      expect(had + rest.length).toBeLessThanOrEqual(32);
    }
  });

  it("refuses another array of inputs", async () => {
    const { journal } = workspace();
    await stream(square, [], { journal }).next();
    await expect(stream(square, [1], { journal }).next()).rejects.toMatchObject({ code: "JOURNAL_MISMATCH" });
  });
});
