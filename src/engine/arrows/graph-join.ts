import { copy } from "../../codec/copy.js";
import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { VertexInput } from "../../flow/flow-types.js";
import type { Site } from "../../flow/program.js";
import type { SourceProgress } from "../../flow/source.js";
import { Graph, type AnyGraph } from "../../graph/graph.js";
import type { Id } from "../../graph/ids.js";
import { isThenable } from "../../support/thenable.js";
import { launch } from "../core/advance.js";
import type { Fiber } from "../core/fiber.js";
import { DROPPED } from "../core/outcome.js";
import { Admission } from "../core/admission.js";
import { isFatal } from "../core/failures.js";
import type { JoinCounters } from "../core/recorder.js";
import { Collecting } from "./collecting.js";
import { ReadyVertices } from "./ready-vertices.js";

type ItemCounter = keyof NonNullable<JoinCounters["counted"]>;

/** `graphJoin`. Under a journal its children stay stored until it ends, and a resumed run goes through them again. */
export class GraphJoin extends Collecting {
  private readonly admission: Admission;
  private graph!: AnyGraph;
  private ready!: ReadyVertices;
  private unstarted = 0;
  /** By vertex index; `DROPPED` where there is none. */
  private values: unknown[] = [];
  /** By vertex index: why it failed or was skipped, and the vertex whose failure that was. */
  private readonly errors = new Map<number, { error: FlowError; origin: number }>();

  constructor(owner: Fiber, site: Site) {
    super(owner.instance, site, owner, owner.record?.joinAt(site), false);
    this.admission = new Admission(this.run.optionsOf(site).concurrency, this, owner);
  }

  begin(value: unknown): void {
    let graph;
    try {
      graph = this.select(value);
    } catch (thrown) {
      return this.failWith(thrown);
    }
    if (!isThenable(graph)) return this.beginOn(graph, value);
    Promise.resolve(graph).then(
      (resolved) => this.run.queue.run(() => this.beginOn(resolved, value)),
      (thrown) => this.failWith(thrown),
    );
  }

  private beginOn(graph: unknown, value: unknown): void {
    if (this.cancellation) return;
    const { duration, onError } = this.site.arrow.options;
    try {
      if (!(graph instanceof Graph)) throw new TypeError(`graphJoin needs a Graph, but got ${preview(graph)}`);
      this.graph = graph;
      this.ready = new ReadyVertices(graph, duration);
      this.record?.checkGraph([graph.structure.ids, graph.structure.sources, graph.structure.targets]);
    } catch (thrown) {
      return this.failWith(thrown);
    }
    this.takeBackCounts();
    this.unstarted = graph.vertexCount;
    this.values = new Array<unknown>(graph.vertexCount).fill(DROPPED);
    if (onError) this.openCollector("failures", onError, value);
    this.pump();
  }

  override hasMore(): boolean {
    return this.unstarted > 0;
  }

  override couldAdmit(): boolean {
    return this.unstarted > 0 && this.ready.size > 0 && this.admission.hasRoom && this.collectorsHaveRoom;
  }

  protected admit(): boolean {
    if (this.admission.recall()) return true;
    if (!this.couldAdmit()) return false;
    const vertex = this.ready.take();
    this.unstarted--;
    this.count("read");
    if (this.errors.size > 0 && this.skipIfBlocked(vertex)) return true;
    let input;
    try {
      input = this.inputOf(vertex);
    } catch (thrown) {
      this.failWith(thrown);
      return false;
    }
    const fiber = this.spawn(vertex);
    this.admission.admit(fiber);
    fiber.record = this.record?.vertex(vertex);
    launch(fiber, this.site.children[0], input);
    return true;
  }

  private count(counter: ItemCounter): void {
    const counted = (this.counters.counted ??= {});
    this.tally[counter]++;
    counted[counter] = (counted[counter] ?? 0) + 1;
    this.record?.touch();
  }

  /** A resumed join goes through all its vertices again, and must not count them twice. */
  private takeBackCounts(): void {
    const { counters, tally } = this;
    for (const [counter, count] of Object.entries(counters.counted ?? {})) tally[counter as ItemCounter] -= count;
    counters.counted = {};
    this.record?.touch();
  }

  private predecessorsOf(vertex: number): Int32Array {
    const { offsets, neighbors } = this.graph.incoming;
    return neighbors.subarray(offsets[vertex], offsets[vertex + 1]);
  }

  private inputOf(vertex: number): VertexInput<unknown> {
    const inputs = new Map<Id, unknown>();
    for (const predecessor of this.predecessorsOf(vertex)) {
      const value = this.values[predecessor];
      if (value !== DROPPED) inputs.set(this.idOf(predecessor), this.site.arrow.options.share ? value : copy(value));
    }
    return { vertex: this.graph.vertexAt(vertex), inputs };
  }

  private idOf(vertex: number): Id {
    return this.graph.structure.idAt(vertex);
  }

  private skipIfBlocked(vertex: number): boolean {
    const blocker = this.predecessorsOf(vertex).find((predecessor) => this.errors.has(predecessor));
    if (blocker === undefined) return false;
    const { origin } = this.errors.get(blocker)!;
    const message = `${preview(this.idOf(vertex))} was skipped because ${preview(this.idOf(origin))} failed`;
    const error = new FlowError("SKIPPED", message, { node: this.site.address, cause: this.errors.get(origin)!.error });
    this.noteFailed(vertex, error, origin);
    return true;
  }

  private noteFailed(vertex: number, error: FlowError, origin: number): void {
    this.count("itemsFailed");
    this.errors.set(vertex, { error, origin });
    this.ready.markDone(vertex);
  }

  override onResult(fiber: Fiber, value: unknown): void {
    this.count(value === DROPPED ? "itemsFiltered" : "collected");
    this.values[fiber.index] = value;
    if (this.catches && this.record) this.run.noteVerdict(fiber, false);
    this.ready.markDone(fiber.index);
    this.childEnded(fiber);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    if (!this.catches || isFatal(error)) return super.onFailure(fiber, error);
    const isNew = fiber.record?.saveFailure(error, undefined) ?? true;
    this.noteFailed(fiber.index, error, fiber.index);
    this.run.noteVerdict(fiber, true);
    this.childEnded(fiber, isNew);
  }

  private childEnded(fiber: Fiber, hasJustFailed = false): void {
    this.release(fiber);
    this.judge(1, Number(hasJustFailed));
    this.pump();
  }

  protected offerSpareShares(): void {
    this.admission.offerSpareShares();
  }

  override onStop(): void {
    this.admission.close();
    super.onStop();
  }

  /** Results and failures are both given in the order of the vertices, whatever the timing was. */
  protected override finish(): void {
    const results = new Map<Id, unknown>();
    this.values.forEach((value, vertex) => value !== DROPPED && results.set(this.idOf(vertex), value));
    const { failures } = this;
    if (!failures) return this.complete(results);
    const collectedEarlier = failures.record?.count ?? 0;
    failures.call(async () => {
      for (const [vertex, { error }] of [...this.errors].sort(([a], [b]) => a - b).slice(collectedEarlier)) {
        if (this.cancellation) return;
        await failures.add({ input: this.inputOf(vertex), error });
        failures.record?.confirm();
      }
    });
    failures.prepare(() => failures.finish((failed) => this.complete({ results, failures: failed }, true)));
  }

  get width(): number {
    return this.admission.limit;
  }

  override progress(): SourceProgress {
    return { done: this.values.length - this.unstarted - this.live, total: this.values.length };
  }
}
