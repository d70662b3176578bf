import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { scratchFolder } from "../conformance/modes.js";
import type { Job, Outcome, Shape } from "./support.js";
import { expectSame, inPlace, inputs, moduleOf, places, ROWS, startJob, untilSeen } from "./support.js";

const TRAVELLING = ["branch", "forkJoin", "recover", "inner"];
const CENTRAL = ["retry", "limiter", "stateful", "batched", "cached"];
const OFFLOADS = ["join", "steps"] as const;

const module = moduleOf([
  ...OFFLOADS.flatMap((offload) => [{ offload }, { offload, catches: false }]),
  ...[...TRAVELLING, ...CENTRAL].map((child) => ({ child, offload: "join" as const })),
]);

const known = new Map<string, Promise<Outcome>>();

function reference(shape: Shape, job: Job) {
  const key = JSON.stringify([shape, job]);
  return known.get(key) ?? known.set(key, inPlace(shape, job)).get(key)!;
}

const messy = { source: "csv", path: inputs.messy, faulty: true };

const JOBS: Record<string, Job> = {
  "quoted line breaks, stray quotes, bad rows and refused ones": { ...messy, into: "csv" },
  "blank rows": { ...messy, path: inputs.blanks, into: "jsonl" },
  gzip: { ...messy, path: inputs.gzip, into: "gzip" },
  "many files": { ...messy, source: "glob", path: inputs.many, into: "files" },
  take: { ...messy, source: "take", into: "csv" },
  map: { ...messy, source: "map", into: "array" },
  schema: { ...messy, source: "schema", into: "groups" },
  "JSON Lines": { ...messy, source: "jsonl", path: inputs.jsonl, into: "count" },
  "JSON Lines with blank lines": { ...messy, source: "jsonl", path: inputs.spaced, into: "array" },
  "a JSON array": { ...messy, source: "json", path: inputs.json, into: "unmerged" },
  "lines, with empty ones skipped": { ...messy, source: "lines", path: inputs.spaced, into: "jsonl" },
  "an array": { source: "array", rows: ROWS, faulty: true, into: "csv" },
  "a generator": { source: "generator", rows: ROWS, faulty: true, into: "groups" },
};

it("the inputs have the faults that they are meant to", async () => {
  const { failures, files, error } = await reference({ offload: "nowhere" }, { ...messy, into: "csv" });
  expect(error).toBeUndefined();
  const kinds = new Set(failures.map(({ error }: any) => `${error.code} ${error.cause.code}`));
  expect(kinds).toEqual(new Set(["BAD_ITEM BAD_ROW", "STEP_FAILED undefined", "BAD_ITEM BAD_VALUE"]));
  expect(files![0][1].length).toBeGreaterThan(ROWS);
});

const nowhere = { name: "on no threads", options: () => ({ threads: 0 }) };

describe.each([nowhere, ...places])("a join that works in parts, $name", (place) => {
  const isThorough = place.name === "on 2 threads";
  const offloads = isThorough || place.name === "on a cluster" ? OFFLOADS : (["join"] as const);

  /** On two threads, `event` must have happened to some item. */
  async function expectOutcome(expected: Outcome, shape: Shape, job: Job, event?: string, more = () => ({})) {
    const attempt = async () => {
      const { outcome, events } = startJob(shape, job, { ...(await place.options(module)), ...more() });
      expectSame(await outcome, expected);
      return events();
    };
    await (event && isThorough ? untilSeen(event, attempt) : attempt());
  }

  if (place !== nowhere)
    it("sends items in slices, and has whole parts read where they run", async () => {
      const job = { source: "map", path: inputs.long, into: "count" };
      for (const event of ["in a slice", "read on a worker"]) {
        await untilSeen(event, async () => {
          const { outcome, events } = startJob({ offload: "join" }, job, await place.options(module));
          expect((await outcome).failures).toEqual([]);
          return events();
        });
      }
    });

  describe.each(offloads)("with offload on its %s", (offload) => {
    it.each(Object.entries(JOBS))("gives what a plain join does for %s", async (_, job) => {
      const expected = await reference({ offload: "nowhere" }, job);
      expect(expected.error).toBeUndefined();
      const event = offload === "join" && job.source === "map" ? "read on a worker" : "in a slice";
      await expectOutcome(expected, { offload }, job, event);
    });

    it.each([
      ["a step", { source: "csv", path: inputs.plain, into: "csv", acts: [{ does: "throw", from: 3500 }] }],
      [
        "a step, and a later one sooner,",
        {
          source: "csv",
          path: inputs.plain,
          into: "csv",
          acts: [
            { does: "block", from: 1500 },
            { does: "throw", from: 1510 },
            { does: "throwUntilMended", from: 2200 },
          ],
        },
      ],
      ["a row", { source: "csv", path: inputs.messy, into: "csv" }],
    ])("fails as a plain join does, and leaves no file, when %s fails with no onError", async (_, job) => {
      const { error, files } = await reference({ offload: "nowhere", catches: false }, job);
      const { outcome } = startJob({ offload, catches: false }, job, await place.options(module));
      expect(error).toBeDefined();
      expect(await outcome).toMatchObject({ error, files });
    });

    it("gives the same for items that block, wait long or are all async", async () => {
      const acts = [
        { does: "block", from: 1500 },
        { does: "sleep", from: 2200 },
        { does: "yield", from: 2500, to: 3000 },
        { does: "tick", from: 3500, to: 3700 },
      ];
      const job = { ...messy, into: "csv", acts };
      await expectOutcome(await reference({ offload: "nowhere" }, job), { offload }, job, "in a slice");
    });
  });

  it.each(TRAVELLING)("gives what a plain join does for a child with %s", async (child) => {
    const job = { ...messy, into: "jsonl" };
    const expected = await reference({ child, offload: "nowhere" }, job);
    expect(expected.error).toBeUndefined();
    await expectOutcome(expected, { child, offload: "join" }, job, "in a slice");
  });

  it.each(offloads.length > 1 ? CENTRAL : ["limiter"])(
    "gives what a plain join does with a %s node in the middle",
    async (child) => {
      const job = { ...messy, into: "jsonl" };
      const expected = await reference({ child, offload: "nowhere" }, job);
      expect(expected.error).toBeUndefined();
      const cache = () => ({ cache: join(scratchFolder(), "cache.db") });
      await expectOutcome(expected, { child, offload: "join" }, job, undefined, cache);
    },
  );

  describe.each([false, true])("(journal: %s)", (durable) => {
    const journal = () => (durable ? { journal: join(scratchFolder(), "run.db") } : {});

    it.each<[string, Job, string?]>([
      ["a file", { ...messy, path: inputs.blanks, into: "sum" }],
      ["groups", { ...messy, source: "glob", path: inputs.many, into: "sums" }],
      ["slow items", { ...messy, into: "sum", acts: [{ does: "block", from: 2000 }] }],
      ["an array", { source: "array", rows: ROWS, into: "sum" }],
      ["a child that cannot travel", { ...messy, into: "sum" }, "limiter"],
    ])("gives the same floating-point sum, to the last bit, over %s", async (_, job, child) => {
      const shape = { child, offload: "join" } as const;
      const expected = await reference(shape, job);
      expect(expected.error).toBeUndefined();
      await expectOutcome(expected, shape, job, child ? undefined : "in a slice", journal);
    });

    it("adds in the order of a plain join where only the steps are offloaded", async () => {
      const job = { ...messy, into: "sum" };
      const expected = await reference({ offload: "nowhere" }, job);
      await expectOutcome(expected, { offload: "steps" }, job, "in a slice", journal);
      expect((await reference({ offload: "join" }, job)).results).not.toBe(expected.results);
    });
  });
});
