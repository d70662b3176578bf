import fc from "fast-check";
import { flow, run } from "millrace";
import { linkGraph, type Visit } from "millrace/web";
import { expect, it } from "vitest";

const page = (url: string, ...links: string[]): Visit => ({ url, status: 200, type: "text/html", links });

async function collect(visits: Visit[], from = "old") {
  const { graph, brokenLinks, start } = await run(
    flow("site").collect(() => visits, linkGraph(from)),
    undefined,
  );
  const edges = [...graph.edges()].map(({ from, to }) => `${from.id}>${to.id}`);
  return { pages: [...graph.vertices()].map(({ id }) => id), edges, brokenLinks, start };
}

it("makes the same of a crawl that followed its redirects, in whatever order the visits come", async () => {
  const visits = [
    { ...page("a", "b", "old", "moved", "unvisited", "file"), redirects: ["old"] },
    page("a", "b", "old", "moved", "unvisited", "file"),
    page("b", "old", "a", "down", "down"),
    { url: "gone", status: 410, redirects: ["moved"], links: ["a"] },
    { url: "down", error: "refused", links: [] },
    { url: "file", status: 200, type: "application/pdf", links: [] },
  ];
  const expected = {
    pages: ["a", "b"],
    edges: ["a>b", "b>a"],
    brokenLinks: [
      { url: "down", referrer: "b", error: "refused" },
      { url: "moved", referrer: "a", status: 410 },
    ],
    start: "a",
  };
  const orders = fc.shuffledSubarray(visits, { minLength: visits.length });
  await fc.assert(
    fc.asyncProperty(orders, async (order) => void expect(await collect(order)).toEqual(expected)),
    { seed: 6 },
  );
});

it("keeps every page and link of a long crawl", async () => {
  const name = (n: number) => `p${n % 3000}`;
  const { pages, edges } = await collect(
    Array.from({ length: 3000 }, (_, n) => page(name(n), name(n + 1))),
    "p0",
  );
  expect(pages).toHaveLength(3000);
  expect(new Set(edges)).toEqual(new Set(Array.from({ length: 3000 }, (_, n) => `${name(n)}>${name(n + 1)}`)));
});
