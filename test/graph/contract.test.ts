import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import {
  type AnyProcessor,
  configuration,
  CycleError,
  Graph,
  pageRank,
  PageRank,
  Processor,
  type ProcessorClass,
  runCycles,
  runProcessor,
  StateError,
  type Vertex,
  VertexStream,
  verticesInOrder,
  WeakComponents,
} from "millrace/graph";
import { describe, expect, test } from "vitest";
import { Recorder, TaskTotal } from "./fixtures/processors.js";
import { contentsOf, graphOf, runOn, PROCESSORS, project } from "./samples.js";

function begin(processor: AnyProcessor) {
  const stream = new VertexStream();
  processor.execute(stream);
  for (const vertex of verticesInOrder(project, processor.order)) stream.sink.add(vertex);
  return stream;
}

const classOf = (processor: AnyProcessor) => processor.constructor as ProcessorClass;
const copyOf = (processor: AnyProcessor) => Processor.deserialize(processor.serialize(), classOf(processor));
const stored = JSON.parse(readFileSync(new URL("./fixtures/processors-v1.json", import.meta.url), "utf8"));

describe.each(Object.entries(PROCESSORS))("%s", (name, make) => {
  const resultOf = async (processor: AnyProcessor, cycles?: number) =>
    contentsOf(await runProcessor(processor, project, { cycles }));

  test("is built from a configuration graph, which is not the graph it runs on", async () => {
    const { configuration } = make();
    expect(configuration).toBeInstanceOf(Graph);
    expect(configuration.vertexCount).toBe(0);
    expect(await resultOf(new (classOf(make()))(configuration as never))).toEqual(await resultOf(make()));
  });

  test("execute returns the processor, and a cycle fed by hand equals one of the runner's", async () => {
    const processor = make();
    const stream = new VertexStream();
    expect(processor.execute(stream)).toBe(processor);
    for (const vertex of verticesInOrder(project, processor.order)) stream.sink.add(vertex);
    stream.sink.close();
    expect(contentsOf(processor.result())).toEqual(await resultOf(make(), 1));
  });

  test("the runner gives each vertex once, with its properties, and hears the close that the processor does", async () => {
    const processor = make();
    const heard: unknown[] = [];
    const execute = processor.execute.bind(processor);
    processor.execute = (stream) => {
      stream.subscribe({ vertex: (vertex) => heard.push(vertex.toJSON()), close: () => heard.push("close") });
      return execute(stream);
    };
    const onProgress = ({ visited, total }: any) => visited === total && heard.push("runner");
    await runProcessor(processor, project, { cycles: 1, onProgress });
    const ids =
      processor.order === "topological"
        ? ["plan", 7, "build", "review", "ship"]
        : ["ship", "review", "build", "plan", 7];
    expect(heard).toEqual([...ids.map((id) => project.vertex(id).toJSON()), "close", "runner"]);
  });

  test("state carries over from cycle to cycle", async () => {
    const processor = make();
    let cycles = 0;
    const expected = await runProcessor(make(), project, { cycles: 3, until: (_, cycle) => (cycles = cycle) > 3 });
    while (cycles-- > 0) begin(processor).sink.close();
    expect(contentsOf(processor.result())).toEqual(contentsOf(expected));
  });

  test("result throws before the sink closes and when called again, and destroys the state", async () => {
    const processor = make();
    expect(() => processor.result()).toThrow(StateError);
    const stream = begin(processor);
    expect(() => processor.result()).toThrow(StateError);
    stream.sink.close();
    expect(processor.result()).toBeInstanceOf(Graph);
    expect(() => processor.result()).toThrow(StateError);
    expect(processor.serialize()).toEqual(make().serialize());
    expect(await resultOf(processor)).toEqual(await resultOf(make()));
  });

  test("reset restores the state from before the stream, and otherwise does nothing", async () => {
    const processor = make();
    const before = processor.serialize();
    processor.reset();
    expect(processor.serialize()).toEqual(before);
    begin(processor).sink.close();
    expect(processor.serialize()).not.toEqual(before);
    for (let times = 0; times < 2; times++) {
      processor.reset();
      expect(processor.serialize()).toEqual(before);
    }
    expect(await resultOf(processor)).toEqual(await resultOf(make()));
  });

  test("reset leaves a stream that is open", () => {
    const processor = make();
    const stream = begin(processor);
    processor.reset();
    stream.sink.close();
    expect(() => processor.result()).toThrow(StateError);
  });

  test("serialize works before the stream and after its close, and throws in between", async () => {
    const processor = make();
    expect(await resultOf(copyOf(processor))).toEqual(await resultOf(make()));
    const stream = begin(processor);
    expect(() => processor.serialize()).toThrow(StateError);
    stream.sink.close();
    expect(contentsOf(copyOf(processor).result())).toEqual(await resultOf(make(), 1));
    expect(await resultOf(copyOf(processor))).toEqual(await resultOf(processor));
  });

  test("opens and carries on from bytes of format 1, stored after one cycle", async () => {
    const restored = Processor.deserialize(Buffer.from(stored[name], "base64"), classOf(make()));
    expect(await resultOf(restored)).toEqual(await resultOf(await runCycles(make(), project, { cycles: 1 })));
  });

  test("takes a cyclic graph only if it declares another order", async () => {
    const builder = Graph.builder().addEdge("plan", "a").addEdge("a", "b").addEdge("b", "a");
    const running = runProcessor(make(), builder.build().withVertexProperty("duration", [1, 1, 1]));
    if (make().order !== "topological") return expect((await running).vertexCount).toBe(3);
    await expect(running).rejects.toThrow(CycleError);
    await expect(running).rejects.toMatchObject({ code: "CYCLE", cycle: ["a", "b"] });
  });

  test("refuses a second stream during a cycle, and another graph after one", async () => {
    const processor = make();
    const stream = begin(processor);
    await expect(runProcessor(processor, project)).rejects.toThrow(StateError);
    stream.sink.close();
    await expect(runProcessor(processor, graphOf([["plan", "other"]]))).rejects.toThrow(/another graph/);
    expect(contentsOf(processor.result())).toEqual(await resultOf(make(), 1));
  });

  test("serves many flows at once as a step", async () => {
    const processor = make();
    const context = { signal: new AbortController().signal };
    const results = await Promise.all([1, 2, 3].map(() => processor.runAsStep(project, context)));
    expect(results.map(contentsOf)).toEqual(Array(3).fill(await resultOf(make())));
  });

  test("gives the same result on threads", async () => {
    expect(contentsOf(await runOn(2, make(), project))).toEqual(await resultOf(make()));
  });
});

test("a configuration holds initial state, and vertices of unwanted types come too", async () => {
  const settings = Graph.builder({ properties: { key: "duration" } }).addVertex("opening", { total: 100 });
  const processor = new TaskTotal(settings.build());
  expect((await runProcessor(processor, project)).get("total")).toBe(107);
  expect((await runProcessor(processor, project, { cycles: 3 })).get("total")).toBe(121);
  expect((await runProcessor(new Recorder(), project)).get("visits")).toContain("review");
});

describe("nothing of a stream is left", () => {
  type Tally = { seen: unknown[] };
  class Tallying extends Processor<Tally> {
    start(): Tally {
      return { seen: [] };
    }
    tallyIn(state: Tally): Tally {
      return state;
    }
    override visit(vertex: Vertex, state: Tally) {
      this.tallyIn(state).seen.push(vertex.id);
    }
    override isDone(state: Tally) {
      return this.tallyIn(state).seen.length > 0;
    }
    finish(state: Tally, graph: Graph) {
      return graph.withProperties({ count: this.tallyIn(state).seen.length });
    }
  }
  class Box {
    seen = [];
  }
  const CONSTANT = { seen: [] };
  const classes = {
    "initial state from the configuration": class extends Tallying {
      override start = () => this.configuration.get("initial") as Tally;
    },
    "initial state from a vertex of the configuration": class extends Tallying {
      override start = () => this.configuration.vertex("first").get("tally") as Tally;
    },
    "a constant": class extends Tallying {
      override start = () => CONSTANT;
    },
    "the configuration itself": class extends Tallying {
      override tallyIn = () => this.configuration.get("initial") as Tally;
    },
    "a field": class extends Tallying {
      tally = this.configuration.get("initial") as Tally;
      override tallyIn = () => this.tally;
    },
    "a field that is made on first use": class extends Tallying {
      declare tally?: Tally;
      override tallyIn = () => (this.tally ??= { seen: [] });
    },
    "a field that points at the state": class extends Tallying {
      tally?: Tally;
      override start = () => (this.tally = { seen: [] });
      override visit(vertex: Vertex) {
        this.tally!.seen.push(vertex.id);
      }
    },
    "a field that a constructor sets": class extends Tallying {
      tally: Tally;
      constructor(settings: Graph) {
        super(settings);
        this.tally = { seen: [] };
      }
      override tallyIn = () => this.tally;
    },
    "a private field": class extends Tallying {
      #tally = { seen: [] };
      override tallyIn = () => this.#tally;
    },
    "an instance in a field": class extends Tallying {
      box = new Box();
      override tallyIn = () => this.box;
    },
  };

  test.each(Object.entries(classes))("in %s", async (_, Class) => {
    const initial = { seen: [] };
    const settings = Graph.builder({ properties: { initial } }).addVertex("first", { tally: initial });
    const processor = new Class(settings.build());
    const count = async () => (await runProcessor(processor, graphOf([[1, 2]]))).get("count");
    expect([await count(), await count()]).toEqual([2, 2]);
    begin(processor);
    processor.reset();
    expect([await count(), initial, CONSTANT]).toEqual([2, { seen: [] }, { seen: [] }]);
    const step = () => processor.runAsStep(graphOf([[1, 2]]), { signal: new AbortController().signal });
    expect((await Promise.all([step(), step()])).map((result) => result.get("count"))).toEqual([2, 2]);
  });
});

test("a processor goes to another process, runs there, and comes back for its result", async () => {
  const script = fileURLToPath(new URL("./fixtures/run-elsewhere.js", import.meta.url));
  const bytes = execFileSync(process.execPath, [script], { input: pageRank({ damping: 0.6 }).serialize() });
  const graph = Graph.builder().addEdge("a", "b").addEdge("b", "c").addEdge("a", "c").build();
  const expected = await runProcessor(pageRank({ damping: 0.6 }), graph);
  expect(contentsOf(Processor.deserialize(bytes, PageRank).result())).toEqual(contentsOf(expected));
});

test("bytes that are foreign, damaged, newer or of another class are refused", () => {
  const bytes = pageRank().serialize();
  const open = (given: Uint8Array) => () => Processor.deserialize(given, PageRank);
  expect(open(Buffer.from("hello, world"))).toThrow(/not a serialized processor/);
  expect(open(Uint8Array.from(bytes).with(4, 2))).toThrow(/format 2.*upgrade/);
  expect(() => Processor.deserialize(bytes, WeakComponents)).toThrow(/hold a PageRank, not a WeakComponents/);
  const invalid = expect.objectContaining({ code: "INVALID_BYTES" });
  for (let at = 0; at < bytes.length; at++) {
    expect(open(bytes.subarray(0, at))).toThrow(invalid);
    expect(open(Uint8Array.from(bytes).with(at, bytes[at] ^ 1))).toThrow(invalid);
  }
});

test("a field that a copy would lose is refused, not dropped", async () => {
  class Threshold extends Recorder {
    constructor(readonly threshold: unknown) {
      super();
    }
  }
  class Counter extends Recorder {
    count = 0;
    override visit() {
      this.count++;
    }
  }
  const signal = new AbortController().signal;
  await expect(new Threshold(5).runAsStep(project, { signal })).rejects.toThrow(/Threshold.threshold would be lost/);
  const counter = await runCycles(new Counter(), project);
  expect(() => counter.serialize()).toThrow(/Counter.count would be lost/);
  expect(() => new TaskTotal({ key: "duration" } as never)).toThrow(/takes a Graph/);
  expect(() => new Recorder(configuration({ test: () => true })).serialize()).toThrow(/test/);
});

test("a sink refuses what would break the contract", () => {
  const stream = new VertexStream();
  new Recorder().execute(stream);
  stream.sink.add(project.vertex("build"));
  expect(() => stream.sink.add(project.vertex("build"))).toThrow(/already been added/);
  expect(() => stream.sink.add(project.vertex("plan"))).toThrow(/must come before its successor 'build'/);
  expect(() => stream.sink.add(graphOf([[1, 2]]).vertex(1))).toThrow(/another graph/);
  expect(() => new Recorder().execute(stream)).toThrow(StateError);
  stream.sink.close();
  stream.sink.close();
  expect(() => stream.sink.add(project.vertex("ship"))).toThrow(/closed/);
});

describe("a processor whose constructor takes more than the configuration", () => {
  const graph = Graph.builder().addEdge("a", "b").build();
  class Scaled extends Processor<{ total: number }> {
    #factor: number;
    #visits = [0];
    constructor(options: Graph, factor: number) {
      super(options);
      this.#factor = factor;
    }
    start = () => ({ total: 0 });
    override visit(_vertex: unknown, state: { total: number }) {
      state.total += this.#factor || ++this.#visits[0];
    }
    finish = (state: { total: number }) => configuration(state) as Graph;
  }
  const totalOf = async (processor: Scaled) => (await runProcessor(processor, graph)).get("total");

  test("runs again unless a run has changed a private field", async () => {
    const [steady, counting] = [3, 0].map((factor) => new Scaled(configuration({}), factor));
    expect([await totalOf(steady), await totalOf(steady), await totalOf(counting)]).toEqual([6, 6, 3]);
    await expect(totalOf(counting)).rejects.toThrow("keeps changes from its last run");
  });

  test("is not copied without a private field", () => {
    expect(() => new Scaled(configuration({}), 3).serialize()).toThrow("Scaled.#factor would be lost");
  });
});
