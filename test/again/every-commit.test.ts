import { readdirSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { upTo } from "../journal/support.js";
import * as jobs from "./fixtures/jobs.js";
import { jobIn, textOf, type Call } from "./support.js";

const module = new URL("./fixtures/jobs.js", import.meta.url);
const ascending = (numbers: Iterable<number>) => [...numbers].sort((a, b) => a - b);
const inputsOf = (failures: any[]) => failures.map(({ input }) => input.vertex?.id ?? input);

type Job = ReturnType<typeof jobIn>;
/** From a run's result to its results and the inputs that failed. */
type View = (result: any, job: Job) => [results: unknown, failed: number[]];

const ofArray: View = (result) => {
  if (result instanceof Error) throw result;
  return [result.results, inputsOf(result.failures)];
};
const ofFile: View = (_, { lines }) => [
  ascending(lines("out").flatMap((line) => line.match(/\d+/)?.map(Number) ?? [])),
  lines("rejects").map((line) => JSON.parse(line).input),
];
const without = (bad: number[], length = 8) => upTo(length).filter((n) => !bad.includes(n));

const CASES: Record<string, { view: View; expected?: (bad: number[]) => unknown[] }> = {
  intoArray: { view: ofArray },
  intoFile: { view: ofFile },
  counted: { view: ofArray, expected: (bad) => [8 - bad.length, bad] },
  grouped: {
    view: ({ results, failures }) => [[...results.get(0), ...results.get(1)].sort(), inputsOf(failures)],
  },
  pure: { view: ofArray },
  offloadedIntoArray: { view: ofArray },
  offloadedIntoFile: { view: ofFile },
  offloadedWithEffects: { view: ofArray },
  underCall: { view: ofArray },
  underFork: { view: ({ array }, job) => ofArray(array, job) },
  withInnerJoin: { view: ofArray },
  gathered: {
    view: ({ results, failures }) => [ascending(results), ascending(inputsOf(failures))],
    expected: (bad) =>
      bad.includes(1)
        ? [
            [0, 2, 5],
            [1, 6],
          ]
        : [without(bad), bad],
  },
  gatheredLazily: {
    view: ({ results, failures }) => [ascending(results), ascending(inputsOf(failures))],
    expected: (bad) => [upTo(8).slice(0, bad[0]), bad.length > 0 ? [0] : []],
  },
  reduced: { view: ofArray, expected: (bad) => [without(bad).reduce((sum, n) => sum + n), bad] },
  intoGzip: {
    view: (result, job) => [
      ascending(
        String(gunzipSync(job.files().get("out.gz")!))
          .match(/\d+/g)!
          .map(Number),
      ),
      inputsOf(result.failures),
    ],
  },
  intoFiles: {
    view: (result, { lines }) => [
      ascending([0, 1].flatMap((n) => lines(`out${n}`).map(Number))),
      inputsOf(result.failures),
    ],
  },
  inPlace: {
    view: (result, { lines }) => [ascending(lines("in.csv").slice(1).map(Number)), inputsOf(result.failures)],
  },
  graph: {
    view: ({ results, failures }) => [ascending(results.values()), ascending(inputsOf(failures))],
    expected: (bad) =>
      bad.includes(1)
        ? [
            [0, 2, 5],
            [1, 3, 4, 6, 7],
          ]
        : [without(bad), bad],
  },
};

/** Throws if a step has two ids for one value. */
function idWitness() {
  const ids = new Map<string, string>();
  return (calls: Call[]) => {
    for (const call of calls) {
      expect(ids.get(textOf(call)) ?? call.id, textOf(call)).toBe(call.id);
      ids.set(textOf(call), call.id);
    }
  };
}

describe("retryFailed, with a crash after each commit", () => {
  it.each(Object.keys(CASES))("mends %s in two goes, from the step that failed and with the same ids", async (name) => {
    const { view, expected = (bad) => [without(bad), bad] } = CASES[name];
    const job = jobIn();
    const checkIds = idWitness();
    const done = new Set<string>();
    for (const bad of [[1, 4, 6], [4], []]) {
      job.setBad(...bad);
      const retryFailed = bad.length < 3;
      const calls = await job.everyCrash(
        () => job.run(jobs[name], { retryFailed }),
        (result, { after }) => {
          if (result instanceof Error) throw result;
          expect(view(result, job)).toEqual(expected(bad));
          expect(after.map(textOf).filter((call) => done.has(call))).toEqual([]);
          checkIds(after);
          expect(readdirSync(job.folder).filter((file) => file.endsWith(".partial"))).toEqual([]);
          expect(job.itemsFailed()).toBe(view(result, job)[1].length);
        },
      );
      for (const call of calls) if (call.name !== "check" || !bad.includes(call.value)) done.add(textOf(call));
    }
  });

  it.each(["offloadedIntoArray", "offloadedIntoFile"])("mends %s on threads", async (name) => {
    const job = jobIn(3000, { threads: 1, module, keepThreads: true });
    job.setBad(1, 1500, 2999);
    await job.run(jobs[name]);
    job.setBad(1500);
    await job.everyCrash(
      () => job.run(jobs[name], { retryFailed: true }),
      (result) => expect(CASES[name].view(result, job)).toEqual([without([1500], 3000), [1500]]),
    );
  });

  it("mends a run that maxFailures has stopped", async () => {
    const job = jobIn(12);
    job.setBad(1, 2, 3, 4);
    await expect(job.run(jobs.limited)).rejects.toMatchObject({ code: "TOO_MANY_FAILURES" });
    job.setBad();
    await job.everyCrash(
      () => job.run(jobs.limited, { retryFailed: true }),
      (result) => expect(result).toEqual({ results: upTo(12), failures: [] }),
    );
  });

  it.each(["intoArray", "intoFile", "gathered", "graph", "underFork"])(
    "mends %s after any crash of the run that failed",
    async (name) => {
      const job = jobIn();
      job.setBad(1, 6);
      let isFirst = true;
      const work = () => {
        if (!isFirst) job.setBad();
        const retryFailed = !isFirst;
        isFirst = false;
        return job.run(jobs[name], { retryFailed });
      };
      let checks = 0;
      await job.everyCrash(work, async (result) => {
        if (checks++ === 0) return;
        if (/Resume it first/.test(result.message)) result = await job.run(jobs[name]).then(work);
        if (result instanceof Error) throw result;
        expect(CASES[name].view(result, job)).toEqual([upTo(8), []]);
      });
    },
  );
});

it("again resumes the new run after a crash, and never gives the old result", async () => {
  const job = jobIn();
  job.setBad(2);
  await job.run(jobs.intoFile, { again: true });
  const oldIds = job.calls.map(({ id }) => id);
  job.setBad(5);
  await job.everyCrash(
    () => job.run(jobs.intoFile, { again: true }),
    (result, { after }) => {
      expect(ofFile(result, job)).toEqual([without([5]), [5]]);
      expect(after.filter(({ id }) => oldIds.includes(id))).toEqual([]);
    },
  );
});

it("a budget is not exceeded whatever commit a crash follows, and raising it resumes", async () => {
  const job = jobIn(12);
  await job.everyCrash(
    () => job.run(jobs.budgeted(15)),
    async (error, { before, after }) => {
      expect(error.code).toBe("BUDGET_SPENT");
      expect(2 * (before.length + after.length)).toBeLessThanOrEqual(15);
      expect(await job.run(jobs.budgeted(100))).toEqual(upTo(12));
      expect(before.length + after.length + job.calls.length).toBe(12);
    },
  );
});

it("distinct remembers the same keys whatever commit a crash follows", async () => {
  const job = jobIn();
  const cache = job.file("cache.db");
  job.setBad(2);
  await job.everyCrash(
    () => job.run(jobs.onlyNew, { cache }),
    async (result) => {
      expect(ofArray(result, job)).toEqual([[0, 1, 3, 4, 5], [2]]);
      job.setBad();
      expect((await job.run(jobs.onlyNew, { cache, journal: undefined })).results).toEqual([2]);
    },
  );
});

it("distinct remembers a key once its flow has been retried", async () => {
  const job = jobIn();
  const cache = job.file("cache.db");
  job.setBad(2, 3);
  await job.run(jobs.onlyNew, { cache });
  job.setBad(3);
  await job.everyCrash(
    () => job.run(jobs.onlyNew, { cache, retryFailed: true }),
    async (result) => {
      expect(ofArray(result, job)).toEqual([[0, 1, 2, 4, 5], [3]]);
      job.setBad();
      expect((await job.run(jobs.onlyNew, { cache, journal: undefined })).results).toEqual([3]);
    },
  );
});

it("distinct remembers the keys of an inner join once that has been retried", async () => {
  const job = jobIn();
  const cache = job.file("cache.db");
  job.setBad(5);
  await job.run(jobs.newInGroups, { cache });
  job.setBad();
  await job.everyCrash(
    () => job.run(jobs.newInGroups, { cache, retryFailed: true }),
    async (result) => {
      expect(result.results.flat()).toEqual([0, 1, 4, 5]);
      expect((await job.run(jobs.newInGroups, { cache, journal: undefined })).results.flat()).toEqual([]);
    },
  );
});

it("distinct loses no item to a crash between pure steps of a join that travels", async () => {
  const job = jobIn();
  await job.everyCrash(
    () => job.run(jobs.distinctInParts),
    (result) => expect(result).toEqual([0, 2, 4, 6]),
  );
});

it("a batch that failed is retried with the same members and id", async () => {
  const job = jobIn();
  job.setBad(4);
  await job.run(jobs.inBatches);
  const failed = job.calls[1];
  job.setBad();
  await job.everyCrash(
    () => job.run(jobs.inBatches, { retryFailed: true }),
    (result, { after }) => {
      expect(result).toEqual({ results: upTo(8), failures: [] });
      for (const call of after) expect(call).toEqual(failed);
    },
  );
});

it("a result that the journal has is in the cache too", async () => {
  const job = jobIn();
  const cache = job.file("cache.db");
  await job.everyCrash(
    () => job.run(jobs.cachedPay, { cache }),
    async (result) => {
      expect([result, await job.run(jobs.cachedPay, { cache, fresh: true })]).toEqual([upTo(8), upTo(8)]);
      expect(job.calls).toEqual([]);
    },
  );
});
