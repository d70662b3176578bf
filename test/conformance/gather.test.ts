import { start } from "millrace";
import { describe, expect, it } from "vitest";
import { crashesOf, quiet, restore, workspace } from "../journal/support.js";
import { distinctPages, endless, highestFirst, longestFirst, repeating } from "./fixtures/crawls.js";
import { here } from "./fixtures/parts.js";
import { modes } from "./modes.js";
import { failureOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/crawls.js", import.meta.url);

/** Each page leads to two whose names are one letter longer, and back to the first. */
function treeOf(depth: number, page = "r"): Record<string, string[]> {
  if (depth === 0) return {};
  return { [page]: [`${page}a`, `${page}b`, "r"], ...treeOf(depth - 1, `${page}a`), ...treeOf(depth - 1, `${page}b`) };
}

const tree = { seeds: ["r"], links: treeOf(3) };
const pages = (text: string) => text.split(" ");

async function outcomeOf(handle: ReturnType<typeof start<any, any>>) {
  const { results, failures } = await handle.done;
  return { results, failed: failures.length, leftOut: handle.stats().nodes[0].items!.leftOut };
}

const CASES: [string, unknown, object, object][] = [
  [
    "maxDepth 0 starts only its own items",
    distinctPages,
    { ...tree, maxDepth: 0 },
    { results: ["r"], leftOut: { tooDeep: 2, tooMany: 0 } },
  ],
  [
    "maxDepth counts each page left out once",
    distinctPages,
    { ...tree, maxDepth: 2, concurrency: 1 },
    { results: pages("r ra rb raa rab rba rbb"), leftOut: { tooDeep: 8, tooMany: 0 } },
  ],
  [
    "maxDepth ends a cycle",
    repeating,
    { seeds: ["a"], links: { a: ["a"] }, maxDepth: 3 },
    { results: pages("a a a a"), leftOut: { tooDeep: 1, tooMany: 0 } },
  ],
  [
    "maxItems counts flows started, failed ones too",
    distinctPages,
    { ...tree, maxItems: 4, broken: ["rb"], concurrency: 1 },
    { results: pages("r ra raa"), failed: 1, leftOut: { tooDeep: 0, tooMany: 3 } },
  ],
  [
    "maxItems ends items that have no end",
    endless,
    { links: {}, maxItems: 5, concurrency: 1 },
    { results: pages("0 1 2 3 4") },
  ],
  [
    "limits that are not reached leave nothing out",
    distinctPages,
    { ...tree, maxItems: 15, maxDepth: 3 },
    { leftOut: undefined },
  ],
  [
    "priority starts the highest first, and equals in order",
    longestFirst,
    { ...tree, concurrency: 1 },
    { results: pages("r ra raa raaa raab rab raba rabb rb rba rbaa rbab rbb rbba rbbb") },
  ],
  [
    "priority decides what maxItems leaves out",
    highestFirst,
    { seeds: ["0"], links: { 0: pages("-1 2.5 9 3"), 9: pages("1 7") }, maxItems: 4, concurrency: 1 },
    { results: pages("0 9 7 3"), leftOut: { tooDeep: 0, tooMany: 3 } },
  ],
  [
    "priority orders its own items",
    highestFirst,
    { seeds: pages("1 3 2"), links: {}, concurrency: 1 },
    { results: pages("3 2 1") },
  ],
];

describe.each(modes)("gather, $name:", (mode) => {
  const crawl = async (flow: unknown, input: object) =>
    outcomeOf((await trialOf(mode, module)).start(flow, input, { observer: quiet }));

  it.each(CASES)("%s", async (_, flow, input, expected) => {
    expect(await crawl(flow, input)).toMatchObject(expected);
  });

  it("maxItems is exact when many run at once", async () => {
    const { results, leftOut } = await crawl(distinctPages, { seeds: upTo(300).map(String), links: {}, maxItems: 100 });
    expect([results.length, leftOut]).toEqual([100, { tooDeep: 0, tooMany: 200 }]);
  });

  it("a page that was too deep one way is started when a shorter way is found", async () => {
    const input = { seeds: ["a", "slow"], links: { a: ["b"], b: ["c"], slow: ["c"] }, slow: ["slow"], maxDepth: 1 };
    const { results, leftOut } = await crawl(distinctPages, input);
    expect([results.sort(), leftOut]).toEqual([pages("a b c slow"), undefined]);
  });

  it("priority orders a backlog of thousands", async () => {
    const found = upTo(3000).map((n) => `${((n * 1237) % 3000) + 1}`);
    const { results } = await crawl(highestFirst, { seeds: ["0"], links: { 0: found }, maxItems: 21, concurrency: 1 });
    expect(results).toEqual(["0", ...upTo(20).map((n) => `${3000 - n}`)]);
  });

  it("a priority that is not a number is an error that names the option", async () => {
    const outcome = await (
      await trialOf(mode, module)
    ).run(highestFirst, { seeds: ["0"], links: { 0: ["x"] } }, { observer: quiet });
    expect(outcome.failures).toMatchObject([{ error: { message: expect.stringContaining("priority") } }]);
  });
});

it.each([{ maxDepth: -1 }, { maxItems: 1.5 }])("gather refuses %j", async (limit) => {
  const { message } = await failureOf(start<any, any>(repeating, { ...tree, ...limit }, { threads: 0 }).done);
  expect(message).toContain(Object.keys(limit)[0]);
});

describe("gather, after a crash at any commit:", () => {
  it.each(CASES)("%s", async (_, flow: any, input, expected) => {
    const { folder, journal } = workspace();
    const go = () =>
      outcomeOf(start(flow, { ...input, home: here, offloads: false }, { journal, threads: 0, observer: quiet }));
    const { crashes } = await crashesOf(folder, go);
    for (const { files } of crashes) {
      restore(folder, files);
      expect(await go()).toMatchObject(expected);
    }
  });
});
