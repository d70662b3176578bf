// If these fail, the format, the codec or the numbering of sites has changed. See docs/journal-format.md.
import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { start, type RunOptions } from "millrace";
import { describe, expect, it, onTestFinished } from "vitest";
import { failureOf } from "../conformance/trial.js";
import { afterEachCommit, crashesOf, filesIn, quiet, restore, workspace, type Files } from "../journal/support.js";
import cachedJob from "./fixtures/cached-job.js";
import { runJob } from "./fixtures/stored-jobs.js";
import { asText } from "./support.js";

const stored = (name: string) => gunzipSync(readFileSync(new URL(`fixtures/${name}.gz`, import.meta.url)));
const storeOf = (format: number) => JSON.parse(String(stored(`format-${format}.json`)));

function storedJob(format: number, name: string) {
  const { files: encoded, ...expected } = storeOf(format)[name];
  const files: Files = new Map(encoded.map(([file, bytes]: string[]) => [file, Buffer.from(bytes, "base64")]));
  const { folder } = workspace();
  const home = process.cwd();
  onTestFinished(() => process.chdir(home));
  const reset = (to = files) => {
    restore(folder, to);
    process.chdir(folder);
  };
  reset();
  async function resume(options: RunOptions = {}, isEdited = false) {
    const calls: Record<string, string> = {};
    const onCall = (call: string, id: string) => (calls[call] = id);
    return { calls, result: await runJob(name, onCall, { observer: quiet, ...options }, isEdited) };
  }
  return { folder, expected, reset, resume };
}

describe.each([1, 2])("a journal of format %d", (format) => {
  it.each(Object.keys(storeOf(format)))(
    "resumes with the same ids, edited or not, and after any crash: %s",
    async (name) => {
      const { folder, expected, reset, resume } = storedJob(format, name);
      const kept = () => asText(filesIn(folder, (file) => !file.endsWith("-shm")));
      const before = kept();
      expect((await failureOf(resume({}, true))).message).toContain("--accept-changes");
      expect(kept()).toEqual(before);
      for (const isEdited of [false, true]) {
        reset();
        const work = () => resume({ acceptChanges: isEdited }, isEdited);
        const { settled, crashes } = await crashesOf(folder, work);
        expect(settled).toEqual({ status: "fulfilled", value: expected });
        for (const { files } of crashes.slice(0, 4)) {
          reset(files);
          const { calls, result } = await work();
          // A stream does not give again what its reader has had.
          expect(expected).toMatchObject(name === "stream" ? { calls } : { calls, result });
        }
      }
    },
  );
});

describe("format 1", () => {
  it("is not damaged by a crash part of the way through the commit that upgrades it", async () => {
    const { folder, expected, reset, resume } = storedJob(1, "failed");
    let files: Files | undefined;
    afterEachCommit(() => (files ??= filesIn(folder, (file) => /^run.db(-wal)?$/.test(file))));
    await resume();
    const log = files!.get("run.db-wal")!;
    expect(log.length).toBeGreaterThan(4 * 4096);
    for (let length = 0; length < log.length; length += 4000) {
      reset(new Map(files).set("run.db-wal", log.subarray(0, length)));
      expect(await resume()).toEqual(expected);
    }
  });

  it.each(["killed", "finished"])("kept too little to retry its failures, and says what works: %s", async (name) => {
    const { resume } = storedJob(1, name);
    expect((await failureOf(resume({ retryFailed: true }))).message).toMatch(/0\.1\.0.*--fresh/);
    expect((await resume({ fresh: true })).result.failures).toEqual([]);
  });

  it.each([
    ["finished", 12],
    ["killed", 0],
  ])("goes with again: %s", async (name, calls) => {
    const { expected, resume } = storedJob(1, name);
    const again = await resume({ again: true });
    expect(Object.keys(again.calls)).toHaveLength(calls || Object.keys(expected.calls).length);
  });
});

it.each(["killed", "finished"])("format 2 has failures that can be retried: %s", async (name) => {
  const { calls, result } = await storedJob(2, name).resume({ retryFailed: true });
  expect(result).toEqual({ results: ["0ab", "1ab", "2ab", "3ab", "4ab", "5ab"], failures: [] });
  expect(Object.keys(calls).filter((call) => call.includes("1"))).toEqual(["b 1a"]);
});

it("a cache of format 1 gives its results, under the same derived version, and its remembered keys", async () => {
  const cache = workspace().file("cache.db");
  writeFileSync(cache, stored("cache-1.db"));
  const job = start(cachedJob, [3, 4, 5], { cache });
  expect(await job.done).toEqual([{ text: "ticket 5", at: new Date(5) }]);
  expect(job.stats().nodes.flatMap(({ cached }) => cached || [])).toEqual([2, 2]);
});
