import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { count, flow, node, run, Source, start, stream, toArray } from "millrace";
import { describe, expect, it } from "vitest";
import { CLI, launch } from "../cli/support.js";
import { failureOf, fixture, gate, site, until, upTo } from "./support.js";

const parse = node("parse", (line: string) => JSON.parse(line));

async function all<T>(results: AsyncIterable<T>, into: T[] = []) {
  for await (const result of results) into.push(result);
  return into;
}

describe.each([false, true])("stream, with a journal: %s,", (isDurable) => {
  const options = () => (isDurable ? { journal: site().journal } : {});

  it("gets past a slow item with ordered: false", async () => {
    const slow = gate();
    const results: number[] = [];
    const work = node("work", (n: number) => (n === 0 ? slow.step(n) : n));
    for await (const n of stream(work, upTo(600), { ...options(), ordered: false }))
      if (results.push(n) === 599) slow.open();
    expect([results.at(-1), results.toSorted((a, b) => a - b)]).toEqual([0, upTo(600)]);
  });

  it("gives a bad line to onError, and carries on", async () => {
    const failures: unknown[] = [];
    const onError = async ({ input, error }: any) => void failures.push([input, error.node]);
    expect(await all(stream(parse, ["1", "{", "3"], { ...options(), onError }))).toEqual([1, 3]);
    expect(failures).toEqual([["{", "parse"]]);
  });

  it("fails if onError throws, or is of the wrong kind", async () => {
    const onError = () => Promise.reject(new Error("no"));
    expect((await failureOf(all(stream(parse, ["{"], { ...options(), onError })))).code).toBe("COLLECTOR_FAILED");
    for (const wrong of [{ onError: "skip" }, { ordered: "no" }] as any[]) {
      expect((await failureOf(all(stream(parse, ["1"], { ...options(), ...wrong })))).code).toBe("INVALID_OPTION");
    }
  });
});

it("a stream that a bad line has stopped resumes once it has onError, and tells of each line once", async () => {
  const { journal } = site();
  const lines = ["1", "{", "3", "}", "5"];
  const results: number[] = [];
  const failed: string[] = [];
  await failureOf(all(stream(parse, lines, { journal }), results));
  const options = {
    journal,
    acceptChanges: true,
    observer: { onLog() {} },
    onError: ({ input }: any) => failed.push(input),
  };
  for (let run = 0; run < 2; run++) await all(stream(parse, lines, options), results);
  expect([results, failed]).toEqual([
    [1, 3, 5],
    ["{", "}"],
  ]);
});

describe("Source.live", () => {
  function queue(messages: Iterable<number> | AsyncIterable<number>) {
    const acknowledged: number[] = [];
    return { acknowledged, source: Source.live(messages, { id: (n) => n, acknowledge: (n) => acknowledged.push(n) }) };
  }
  const picky = node("picky", (n: number) => (n === 2 ? Promise.reject(new Error("no")) : n));

  it("with no journal acknowledges what has been collected, and nothing else", async () => {
    const held = gate();
    const { source, acknowledged } = queue(upTo(4));
    const child = flow<number>("child")
      .step("x", (n) => (n === 1 ? held.step(n) : n))
      .step(picky);
    const running = run(
      flow("f").mapJoin(() => source, child, { onError: toArray(), into: count() }),
      0,
    );
    await until(() => held.entered.length > 0 && acknowledged.length > 0);
    expect(acknowledged).toEqual([0]);
    held.open();
    await running;
    expect(acknowledged).toEqual(upTo(4));
  });

  it.each(["mapJoin", "mapDispatch", "gather"] as const)(
    "leaves a message whose failure nothing took, in a %s",
    async (kind) => {
      const { source, acknowledged } = queue(upTo(3));
      await failureOf(
        run(
          (flow("f") as any)[kind](() => source, picky, { concurrency: 1 }),
          0,
        ),
      );
      expect(acknowledged).toEqual([0, 1]);
    },
  );

  it("in a stream acknowledges a result when the reader comes back for more", async () => {
    const { source, acknowledged } = queue([5, 6, 7, 8]);
    for await (const n of stream(
      picky,
      source.map((n) => -n),
    ))
      if (n === -7) break;
    expect(acknowledged).toEqual([5, 6]);
  });

  it("with a journal acknowledges what is stored, drops what comes again, and refuses fresh until it is finished", async () => {
    const { journal } = site();
    const held = gate();
    const consumer = (source: Source<number>) => flow("f").mapJoin(() => source, node("x", held.step));
    const first = queue([1, 2, 1]);
    const handle = start(consumer(first.source), 0, { journal, graceMs: 0 });
    await until(() => first.acknowledged.length === 3);
    handle.cancel();
    await failureOf(handle.done);
    const second = queue([2, 3]);
    expect((await failureOf(run(consumer(second.source), 0, { journal, fresh: true }))).message).toContain(
      "would lose them",
    );
    held.open();
    expect([await run(consumer(second.source), 0, { journal }), second.acknowledged]).toEqual([
      [1, 2, 3],
      [2, 3],
    ]);
    expect(await run(consumer(queue([2]).source), 0, { journal, fresh: true })).toEqual([2]);
  });

  it("loses and repeats no message through kills", async () => {
    const { folder, journal } = site();
    const acknowledged = join(folder, "acknowledged");
    writeFileSync(acknowledged, "");
    const args = [
      CLI,
      "run",
      fixture("consumer.js"),
      "--journal",
      journal,
      "--input",
      JSON.stringify({ acknowledged, total: 300 }),
    ];
    for (const life of upTo(3)) {
      const { child, ended } = launch(folder, process.execPath, args, {
        DIE_AT: `${41 + life}`,
        DIE_AFTER: `${life * 100}`,
      });
      await ended;
      expect(child.signalCode).toBe("SIGKILL");
    }
    expect((await launch(folder, process.execPath, [...args, "--fresh"]).ended).stderr).toContain("would lose them");
    const { stdout } = await launch(folder, process.execPath, args).ended;
    expect(JSON.parse(stdout).toSorted((a: number, b: number) => a - b)).toEqual(upTo(300));
  });
});
