import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { crashesOf, restore, workspace } from "../journal/support.js";
import type { Job, Outcome, Shape } from "./support.js";
import { expectSame, inPlace, inputs, moduleOf, places, ROWS, startJob, untilSeen } from "./support.js";

const OFFLOADS = ["join", "steps"] as const;
const module = moduleOf(OFFLOADS.map((offload) => ({ offload })));
const messy = { source: "csv", path: inputs.blanks, faulty: true, into: "csv" };

describe.each(places.slice(1))("$name", (place) => {
  describe.each(OFFLOADS)("a join with offload on its %s", (offload) => {
    it("loses nothing when a worker dies in the middle of a part", async () => {
      const expected = await inPlace({ offload: "nowhere" }, messy);
      await untilSeen("in a slice", async () => {
        const job = { ...messy, acts: [{ does: "exitOnce", from: 3300 }] };
        const { outcome, events } = startJob({ offload }, job, await place.options(module));
        expectSame(await outcome, expected);
        expect(events()).toContain("exit");
        return events();
      });
    });

    it("fails only the row that kills every worker", async () => {
      const job = { source: "csv", path: inputs.plain, into: "array", acts: [{ does: "exit", from: 3300 }] };
      const { results } = await inPlace({ offload: "nowhere" }, job);
      const outcome = await startJob({ offload }, job, await place.options(module)).outcome;
      expect(outcome.failures).toMatchObject([{ input: { n: "3300" }, error: { code: "WORKER_LOST" } }]);
      expectSame(
        outcome.results,
        results.filter(({ n }: any) => n !== 3300),
      );
    });

    it("aborts the step that is running when it is cancelled, and leaves no file", async () => {
      const job = { ...messy, acts: [{ does: "hang", from: 3300 }] };
      const options = { ...(await place.options(module)), graceMs: 60_000 };
      const { handle, outcome, events } = startJob({ offload }, job, options);
      await vi.waitUntil(() => events().includes("hanging"), { timeout: 30_000 });
      handle.cancel();
      const { error, files, counts } = await outcome;
      expect([error?.code, files]).toEqual(["CANCELLED", []]);
      expect(counts!.filter(({ running, waiting }) => running + waiting > 0)).toEqual([]);
      expect(events()).toContain("aborted");
    });
  });
});

// For a longer search: CRASH_RESUMES=1000 vitest run test/parts/interruptions --testTimeout 0
const RESUMES = Number(process.env.CRASH_RESUMES ?? 5);

describe("after a crash", () => {
  const modules = new Map<string, URL>();

  /** The name stays the same, as it does when a user edits an option. */
  function startIn(folder: string, shape: Shape, job: Job, threads: number, more = {}) {
    const key = JSON.stringify(shape);
    if (!modules.has(key)) modules.set(key, moduleOf([shape], () => "job")); // prettier-ignore
    const options = { journal: join(folder, "run.db"), module: modules.get(key), threads, keepThreads: true };
    return startJob(shape, job, { ...options, ...more }, folder, "job");
  }

  /** Only the process that meets a failure reports it. */
  const lasting = ({ reported: _, ...rest }: Outcome) => rest;

  async function expectResumes(before: Shape, job: Job, after: Shape, [threads, laterThreads] = [2, 2]) {
    const { folder } = workspace();
    const expected = lasting(await inPlace(after, job));
    expect(expected.error).toBeUndefined();
    const { crashes, settled } = await crashesOf(folder, () => startIn(folder, before, job, threads).outcome);
    const events = readFileSync(join(folder, "trace"), "utf8").split("\n");
    expectSame(lasting((settled as PromiseFulfilledResult<Outcome>).value), expected);
    for (let at = 0; at < crashes.length; at += Math.max(crashes.length / RESUMES, 1)) {
      restore(folder, crashes[Math.floor(at)].files);
      const resumed = await startIn(folder, after, job, laterThreads).outcome;
      expectSame(lasting(resumed), expected, `from commit ${Math.floor(at)} of ${crashes.length}, outcome`);
    }
    return events;
  }

  it.each<[string, Shape, Job]>([
    ["a file", { offload: "join" }, messy],
    ["a file, by offloaded steps", { offload: "steps" }, { ...messy, into: "gzip" }],
    ["a sum", { offload: "join" }, { ...messy, source: "map", into: "sum" }],
    ["groups of many files", { offload: "join" }, { ...messy, source: "glob", path: inputs.many, into: "sums" }],
    ["an array", { offload: "join" }, { source: "array", rows: ROWS, faulty: true, into: "array" }],
    ["a generator", { offload: "steps" }, { source: "generator", rows: ROWS, faulty: true, into: "count" }],
    ["a child with arrows", { offload: "join", child: "forkJoin" }, messy],
  ])("pure steps give the same for %s", (_, shape, job) =>
    untilSeen("in a slice", () => expectResumes(shape, job, shape)),
  );

  describe.each(OFFLOADS)("or a failure in a slice, with offload on the %s,", (offload) => {
    const acts = [{ does: "throwUntilMended", from: 3300, to: 3302 }];

    async function failAndMend(shape: Shape, job: Job, more = {}) {
      const { folder, file } = workspace();
      const failed = await startIn(folder, shape, { ...job, acts }, 2).outcome;
      expect(JSON.stringify([failed.error, failed.failures])).toContain("not mended");
      writeFileSync(file("mended"), "");
      return lasting(await startIn(folder, shape, { ...job, acts }, 2, more).outcome);
    }

    it.each(["csv", "sum"])("a mended job gives the same %s as one that never failed", async (into) => {
      const [shape, job] = [
        { offload, catches: false },
        { source: "csv", path: inputs.plain, into },
      ];
      expectSame(await failAndMend(shape, job), lasting(await inPlace(shape, job)));
    });

    it("retryFailed puts the mended rows in their places, with their ids", async () => {
      const job = { source: "csv", path: inputs.plain, into: "array" };
      expectSame(await failAndMend({ offload }, job, { retryFailed: true }), lasting(await inPlace({ offload }, job)));
    });
  });

  const short = { ...messy, path: inputs.short };

  it.each<[string, Shape, Job]>([
    ["a file", { offload: "join", pure: false }, short],
    ["a sum", { offload: "join", pure: false }, { ...short, into: "sum" }],
  ])("steps with effects give the same for %s, and never run in a slice", async (_, shape, job) => {
    expect(await expectResumes(shape, job, shape)).not.toContain("in a slice");
  });

  it.each([
    ["join", "nowhere"],
    ["nowhere", "join"],
    ["steps", "nowhere"],
    ["nowhere", "steps"],
  ] as const)("offload may move from %s to %s", async (before, after) => {
    await expectResumes({ offload: before }, messy, { offload: after });
  });

  it.each([
    ["sum", "join", 2, 0],
    ["sum", "join", 0, 2],
    ["csv", "steps", 2, 0],
  ] as const)("a %s with offload on its %s may go from %i threads to %i", async (into, offload, ...threads) => {
    await expectResumes({ offload }, { ...messy, into }, { offload }, threads);
  });
});
