import { copy } from "../../codec/copy.js";
import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { VertexInput } from "../../flow/flow-types.js";
import type { Site } from "../../flow/program.js";
import type { SourceProgress } from "../../flow/source.js";
import { Graph, type AnyGraph } from "../../graph/graph.js";
import type { Id } from "../../graph/ids.js";
import { isThenable } from "../../support/thenable.js";
import { launch } from "../advance.js";
import type { ItemCounter } from "../durable/join-entry.js";
import type { Fiber } from "../fiber.js";
import { DROPPED } from "../outcome.js";
import { pace } from "../pace.js";
import { Seats } from "../seats.js";
import { FanOut } from "./fan-out.js";
import { ReadyVertices } from "./ready-vertices.js";

/** `graphJoin`. Under a journal its children stay stored until it ends, and a resumed run goes through them again. */
export class GraphJoin extends FanOut {
  private readonly seats: Seats;
  private graph!: AnyGraph;
  private ready!: ReadyVertices;
  private unstarted = 0;
  /** By vertex index; `DROPPED` where there is none. */
  private values: unknown[] = [];
  /** By vertex index: why it failed or was skipped, and the vertex whose failure that was. */
  private readonly errors = new Map<number, { error: FlowError; origin: number }>();

  constructor(owner: Fiber, site: Site) {
    super(owner.run, site, owner);
    this.seats = new Seats(this.run.concurrencyOf(site), this);
    this.entry = owner.entry?.joinAt(site);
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
      (resolved) => pace.run(() => this.beginOn(resolved, value)),
      (thrown) => this.failWith(thrown),
    );
  }

  private beginOn(graph: unknown, value: unknown): void {
    if (this.stop) return;
    const { duration, onError } = this.site.arrow.options;
    try {
      if (!(graph instanceof Graph)) throw new TypeError(`graphJoin needs a Graph, but got ${preview(graph)}`);
      this.graph = graph;
      this.ready = new ReadyVertices(graph, duration);
      this.owner!.entry?.checkGraph(this.site, graph);
    } catch (thrown) {
      return this.failWith(thrown);
    }
    this.entry?.takeBackCounts(this.tally);
    this.unstarted = graph.vertexCount;
    this.values = new Array<unknown>(graph.vertexCount).fill(DROPPED);
    if (onError) this.openOutlet("failures", onError, value);
    this.pump();
  }

  override hasMore(): boolean {
    return this.unstarted > 0;
  }

  couldAdmit(): boolean {
    return this.unstarted > 0 && this.ready.size > 0 && this.seats.hasRoom && this.collectorsHaveRoom;
  }

  protected admit(): boolean {
    if (this.seats.recall()) return true;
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
    this.seats.take(fiber);
    fiber.entry = this.owner!.entry?.flowAt(this.site.id, vertex);
    launch(fiber, this.site.children[0], input);
    return true;
  }

  private count(counter: ItemCounter): void {
    this.tally[counter]++;
    this.entry?.noteCounted(counter);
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

  onResult(fiber: Fiber, value: unknown): void {
    this.count(value === DROPPED ? "itemsFiltered" : "collected");
    this.values[fiber.index] = value;
    this.ready.markDone(fiber.index);
    this.childEnded(fiber);
  }

  onNoResult(fiber: Fiber): void {
    this.onResult(fiber, DROPPED);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    if (!this.failureOf(fiber, error)) return super.onFailure(fiber, error);
    fiber.entry?.saveFailure(error, undefined);
    this.noteFailed(fiber.index, error, fiber.index);
    this.childEnded(fiber);
  }

  private childEnded(fiber: Fiber): void {
    this.seats.taken--;
    this.release(fiber);
    this.pump();
  }

  protected cutShort(): void {}

  /** Results and failures are both given in the order of the vertices, whatever the timing was. */
  protected override finish(): void {
    const results = new Map<Id, unknown>();
    this.values.forEach((value, vertex) => value !== DROPPED && results.set(this.idOf(vertex), value));
    if (!this.failures) return this.complete(results);
    const collectedEarlier = this.failures.log?.count ?? 0;
    for (const [vertex, { error }] of [...this.errors].sort(([a], [b]) => a - b).slice(collectedEarlier)) {
      if (!this.stop) this.failures.add({ input: this.inputOf(vertex), error });
    }
    this.failures.finish((failures) => this.complete({ results, failures }, true));
  }

  get width(): number {
    return this.seats.limit;
  }

  override progress(): SourceProgress {
    return { done: this.values.length - this.unstarted - this.live, total: this.values.length };
  }
}
