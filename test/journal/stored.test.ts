import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { run } from "millrace";
import { expect, it } from "vitest";
import { build, input } from "./fixtures/format-1.js";
import { fixture, workspace } from "./support.js";

// If this fails, the format, the codec or the numbering of sites has changed. See docs/journal-format.md.
it("resumes a journal that was written in format 1", async () => {
  const { journal } = workspace();
  writeFileSync(journal, gunzipSync(readFileSync(fixture("format-1.db.gz"))));
  const ids: Record<string, string> = {};
  const dispatched: unknown[] = [];
  const observer = { onDispatched: ({ result }: any) => void dispatched.push(result) };
  const flow = build("new", (name: string, id: string) => (ids[name] = id));
  expect(await run(flow, input, { journal, observer })).toStrictEqual({
    values: { ...input, era: "old", set: new Set([NaN, undefined]) },
    array: { results: ["0 old", "1 new", "4 old"], failures: [2, new RangeError("failed in the old era")] },
    source: "a old;b old;c new;d new;",
    iterable: ["0 old", "1 old", "0 old,2 new", "1 old,3 new"],
    gather: new Map([
      ["old", 1],
      ["new", 3],
    ]),
    graph: new Map([
      ["a", "a old"],
      ["b", "b new"],
      ["c", "c old"],
      ["d", "d new"],
    ]),
    loop: "turn old new new",
    branch: "chose old new",
    recover: `failed in the old era ${input.big} old new`,
    retry: "attempt 2 new",
    dispatch: "sent new",
  });
  expect(dispatched.sort()).toEqual(["1 new", "2 new", "3 new", "sent new", "x new", "y new"]);
  expect(ids).toEqual(JSON.parse(readFileSync(fixture("format-1-ids.json"), "utf8")));
});
