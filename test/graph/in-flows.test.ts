import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { flow, run } from "millrace";
import { breadthFirst, buildGraph, CycleError, type Graph, topologicalLayers } from "millrace/graph";
import { expect, onTestFinished, test } from "vitest";
import plan from "./fixtures/layers-flow.js";
import { contentsOf, graphOf, project, valuesOf } from "./samples.js";

test("many flows build a graph each and share one processor as a step", async () => {
  const depthOfEnd = flow<number>("depth")
    .collect((length) => Array.from({ length }, (_, id) => [id, id + 1] as const), buildGraph())
    .step("search", breadthFirst({ source: 0 }))
    .step("deepest", (graph) => Math.max(...valuesOf(graph, "depth")));
  const all = flow<number[]>("all").mapJoin((lengths) => lengths, depthOfEnd);
  expect(await run(all, [20_000, 1, 300])).toEqual([20_000, 1, 300]);
});

test("a processor's error fails its step", async () => {
  const failing = run(flow<Graph>("plan").step("layers", topologicalLayers()), graphOf([["a", "a"]]));
  await expect(failing).rejects.toMatchObject({ node: "plan/layers", cause: expect.any(CycleError) });
});

test("a graph goes through a worker and a journal whole", async () => {
  const folder = mkdtempSync(join(tmpdir(), "millrace-graph-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const module = new URL("./fixtures/layers-flow.ts", import.meta.url);
  const options = { module, threads: 1, journal: join(folder, "run.db") };
  const expected = contentsOf(await run(plan, project, { threads: 0 }));
  expect(contentsOf(await run(plan, project, options))).toEqual(expected);
  expect(contentsOf(await run(plan, project, options))).toEqual(expected);
});
