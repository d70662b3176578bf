import {
  type AnyProcessor,
  clustering,
  configuration,
  Graph,
  GraphError,
  labelPropagation,
  pageRank,
  type Progress,
  runProcessor,
  shortestPaths,
  StateError,
  type Superstep,
  type Vertex,
  VertexProgram,
  weakComponents,
} from "millrace/graph";
import { describe, expect, test } from "vitest";
import {
  Faulty,
  FieldCounter,
  HighestNeighbour,
  Hops,
  JoinedSenders,
  MergingRecorder,
  MergingTotal,
  Ranks,
  Recorder,
  Senders,
} from "./fixtures/processors.js";
import { module, pathOf, project, runOn, scattered, valuesOf } from "./samples.js";

class Slow extends Recorder {
  override visit() {
    for (const end = performance.now() + 1; performance.now() < end;);
  }
}

describe("the runner", () => {
  test("stops on consumption, after a number of cycles, or on a condition", async () => {
    class Thrice extends Recorder {
      override isDone({ visits }: { visits: unknown[] }) {
        return visits.length >= 15;
      }
    }
    const cyclesOf = (result: Graph) => (result.get("visits") as unknown[]).length / project.vertexCount;
    expect(cyclesOf(await runProcessor(new Recorder(), project))).toBe(1);
    expect(cyclesOf(await runProcessor(new Recorder(), project, { cycles: 4 }))).toBe(4);
    expect(cyclesOf(await runProcessor(new Recorder(), project, { until: (log) => log.visits.length > 20 }))).toBe(5);
    expect(cyclesOf(await runProcessor(new Thrice(), project))).toBe(3);
    expect(cyclesOf(await runProcessor(new Thrice(), project, { cycles: 2 }))).toBe(2);
  });

  test("lets timers fire and reports progress within a long cycle", async () => {
    const reports: Progress[] = [];
    let ticks = 0;
    const timer = setInterval(() => ticks++, 1);
    await runProcessor(new Slow(), pathOf(300), { onProgress: (progress) => reports.push(progress) });
    clearInterval(timer);
    expect(ticks).toBeGreaterThan(10);
    expect(reports[0].visited).toBeLessThan(300);
    expect(reports.at(-1)).toEqual({ cycle: 1, visited: 300, total: 300 });
  });

  test("is cancelled by its signal, which resets the processor", async () => {
    const processor = new Recorder();
    const endless = runProcessor(processor, project, { cycles: Infinity, signal: AbortSignal.timeout(20) });
    await expect(endless).rejects.toMatchObject({ name: "TimeoutError" });
    expect(() => processor.result()).toThrow(StateError);
    await expect(runProcessor(processor, project, { signal: AbortSignal.abort("no") })).rejects.toBe("no");
    expect((await runProcessor(processor, project)).get("visits")).toHaveLength(5);
  });

  test("refuses what it cannot run", async () => {
    class Waiting extends Recorder {
      override visit = (() => Promise.reject(new Error("late"))) as () => void;
    }
    await expect(runProcessor(new Waiting(), project)).rejects.toThrow(/Waiting.visit must be synchronous/);
    await expect(runProcessor(pageRank as never, project)).rejects.toThrow(/such as pageRank\(\)/);
    await expect(runProcessor(pageRank(), Promise.resolve(project) as never)).rejects.toThrow(/runs on a Graph/);
    await expect(runProcessor(pageRank(), project, { cycles: 0 })).rejects.toThrow(/cycles to be/);
    await expect(runProcessor(pageRank(), project, { threads: -1 })).rejects.toThrow(/threads to be/);
  });
});

describe("a VertexProgram", () => {
  const fan = Graph.builder().addEdge("a", "c").addEdge("b", "c").build();

  test("computes only at active vertices, so a wave along a path is linear", async () => {
    let computed = 0;
    const result = await runProcessor(new Hops(), pathOf(100_000), {
      onProgress: ({ visited, total }) => (computed += visited === total ? total : 0),
    });
    expect(result.vertex(99_999).get("hops")).toBe(99_999);
    expect(computed).toBe(199_999);
    expect(result.get("computed")).toBe(1);
  });

  test("gets every message, or their combination", async () => {
    expect(valuesOf(await runProcessor(new Senders(), fan), "value")).toEqual([[], ["a", "b"], []]);
    expect(valuesOf(await runProcessor(new JoinedSenders(), fan), "value")).toEqual([[], ["a+b"], []]);
  });

  test("leaves its aggregators on the result", async () => {
    const result = await runProcessor(new Ranks(), fan);
    const ranks = valuesOf(result, "value");
    expect(result.properties).toEqual({ stranded: 0, highest: Math.max(...ranks), lowest: Math.min(...ranks) });
  });

  const programOf = (first: (step: Superstep) => void) =>
    new (class Program extends VertexProgram {
      override readonly combiner = "sum";
      initial = () => -1;
      compute(_: Vertex, step: Superstep) {
        if (step.round === 0) first(step);
        else step.value = step.message!;
        step.voteToHalt();
      }
    })();

  test("is woken by a message of zero", async () => {
    const program = programOf((step) => step.send("b", -0));
    expect(valuesOf(await runProcessor(program, fan), "value")).toEqual([-1, -1, 0]);
  });

  test("is told of its mistakes", async () => {
    const attempt = (first: (step: Superstep) => void) => expect(runProcessor(programOf(first), fan)).rejects;
    await attempt((step) => step.send("z", 1)).toThrow(/Unknown vertex 'z'/);
    await attempt((step) => step.sendToSuccessors("1" as never)).toThrow(/at vertex 'a', sent '1'/);
    await attempt((step) => step.aggregate("total", 1)).toThrow(/aggregator 'total'/);
  });
});

describe("on threads", () => {
  const graph = scattered(5000, 12_000);
  const options = { threads: 2, module };

  test("a processor that merges is split, and sees each vertex once", async () => {
    const result = await runProcessor(new MergingRecorder(), pathOf(100), { ...options, threads: 3 });
    expect(result.get("visits")).toEqual(Array.from({ length: 100 }, (_, id) => id));
    expect(new Set([0, ...(result.get("threads") as number[])]).size).toBe(4);
  });

  test("one that does not merge runs on one worker, in order", async () => {
    const result = await runProcessor(new Recorder(), project, { ...options, cycles: 2 });
    const once = ["plan", 7, "build", "review", "ship"];
    expect(result.properties).toMatchObject({
      visits: [...once, ...once],
      threads: [expect.toSatisfy((id) => id > 0)],
    });
  });

  test("state that was carried over is not merged twice", async () => {
    const result = await runProcessor(new MergingRecorder(), project, { ...options, cycles: 3 });
    expect(result.get("visits")).toHaveLength(15);
  });

  test("nor is initial state", async () => {
    const settings = Graph.builder({ properties: { key: "duration" } }).addVertex("opening", { total: 100 });
    expect((await runProcessor(new MergingTotal(settings.build()), project, options)).get("total")).toBe(107);
  });

  test.each<[string, () => AnyProcessor]>([
    ["rank", pageRank],
    ["component", weakComponents],
    ["label", labelPropagation],
    ["clustering", clustering],
    ["hops", () => new Hops()],
    ["value", () => new Ranks()],
    ["value", () => new HighestNeighbour()],
    ["value", () => new JoinedSenders()],
  ])("%s is what it is in place (%#)", async (key, make) => {
    const rounded = async (threads: number) =>
      valuesOf(await runOn(threads, make(), graph), key).map((value) =>
        typeof value === "number" ? Math.fround(value) : value,
      );
    expect(await rounded(2)).toEqual(await rounded(0));
  });

  test("a built-in starts workers only on a large graph, and needs no module", async () => {
    let started = 0;
    const count = () => started++;
    process.on("worker", count);
    await runProcessor(labelPropagation(), project, { threads: 2 });
    await new Promise(setImmediate);
    expect(started).toBe(0);
    const labels = await runProcessor(labelPropagation({ iterations: 1 }), pathOf(1_100_000), { threads: 2 });
    process.off("worker", count);
    expect([started, labels.vertex(250_000).get("label")]).toEqual([2, 249_999]);
  });

  test("an error keeps its class and a stack into the user's file", async () => {
    const error = await runProcessor(new Faulty(), project, options).catch((thrown) => thrown);
    expect(error.message).toBe("no good");
    expect(error.stack).toMatch(/processors\.ts:\d+/);
    const negative = Graph.builder().addEdge(1, 2, { weight: -1 }).build();
    await expect(runOn(2, shortestPaths({ source: 1 }), negative)).rejects.toThrow(GraphError);
  });

  test("a worker that exits fails the run, and one that spins is cancelled", async () => {
    const exiting = new Faulty(configuration({ fault: "exit" }));
    await expect(runProcessor(exiting, project, options)).rejects.toMatchObject({ code: "WORKER_LOST" });
    const controller = new AbortController();
    const onProgress = () => controller.abort("enough");
    const spinning = new Faulty(configuration({ fault: "spin" }));
    await expect(runProcessor(spinning, project, { ...options, onProgress, signal: controller.signal })).rejects.toBe(
      "enough",
    );
  });

  test("a count in a field, which would stay on the worker, is refused", () =>
    expect(runProcessor(new FieldCounter(), project, options)).rejects.toThrow(/count would be lost/));

  test("a user's class needs a module that exports it", async () => {
    await expect(runProcessor(new Slow(), project, { threads: 1 })).rejects.toThrow(/give the option module/);
    await expect(runProcessor(new Slow(), project, options)).rejects.toThrow(/must export the class Slow/);
  });
});
