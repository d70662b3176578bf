import { performance } from "node:perf_hooks";
import { portableError } from "../../codec/codec.js";
import { copy } from "../../codec/copy.js";
import { roughSize } from "../../codec/rough-size.js";
import type { FlowError } from "../../errors/flow-error.js";
import { toArray } from "../../flow/collectors.js";
import type { Site } from "../../flow/program.js";
import { BadItem, type ExportedFunction, type Source, type SourceParts } from "../../flow/source.js";
import { isThenable } from "../../support/thenable.js";
import { begin } from "../core/advance.js";
import { failureAt, isFatal } from "../core/failures.js";
import type { Fiber } from "../core/fiber.js";
import { Frame } from "../core/frame.js";
import { DROPPED } from "../core/outcome.js";
import { SUSPENDED, type Instance } from "../core/run.js";
import { emptyOutcome, limitsOf, type FunctionSource, type SliceOutcome, type SliceRequest } from "./protocol.js";
import { sitesWithin } from "./travel.js";

const STRIDE = { items: 64, belowMs: 0.05 };

type Collect = (results: readonly unknown[], layout: unknown) => unknown;

/** Runs a join's child on the items of a slice, on a worker. One item runs at a time, as the slice has one share. */
export class SliceRunner extends Frame {
  private outcome: SliceOutcome = emptyOutcome();
  private items: readonly unknown[] = [];
  private firstIndex = 0;
  private startMs = 0;
  private looked = { ms: 0, count: 0, results: 0 };
  private stride = 1;
  private limits = { ms: 0, bytes: 0 };
  private claimed: Int32Array | undefined = undefined;
  private copiesItems = false;
  private state: "looping" | "waiting" | "stopped" = "waiting";
  private onEnd: ((error?: FlowError) => void) | undefined = undefined;

  constructor(
    instance: Instance,
    join: Site,
    family: string,
    private readonly idles: () => void,
  ) {
    super(instance, join, undefined);
    this.familyName = family;
    this.catches = join.arrow.options.onError !== undefined;
  }

  sitesWithin(): Site[] {
    return sitesWithin(this.site.children[0])!;
  }

  /** A dead runner can lie in the old generation, and would have every collection until a full one copy its items. */
  dispose(): void {
    this.items = [];
    this.outcome = emptyOutcome();
  }

  override onIdle(): void {
    this.idles();
  }

  /** The outcome with what the codec refuses taken out: such a result fails its item, as it would have singly. */
  withoutRefused(outcome: SliceOutcome, refusalOf: (result: unknown) => FlowError | undefined): SliceOutcome {
    const { sites } = this.site.children[0];
    const last = sites[Math.max(sites.length - 2, 0)];
    const safe: SliceOutcome = { ...outcome, results: [], offsets: [], inputs: outcome.inputs && [] };
    outcome.results.forEach((result, n) => {
      const [offset, refusal] = [outcome.offsets[n], refusalOf(result)];
      if (refusal) {
        const [error, input] = [failureAt(last, refusal, undefined, 1), outcome.inputs?.[n] ?? this.items[offset]];
        safe.failures.push({ offset, input, error, site: last.id });
        safe.reports.push({ error, input, handled: this.catches });
        safe.counts.push([last.id, { failed: 1 }]);
      } else {
        safe.results.push(result);
        safe.offsets.push(offset);
        safe.inputs?.push(portableError(outcome.inputs![n]));
      }
    });
    safe.failures = portableError(safe.failures.sort((a, b) => a.offset - b.offset)) as SliceOutcome["failures"];
    return { ...safe, reports: portableError(safe.reports) as SliceOutcome["reports"] };
  }

  /** Rejects only if nothing is known of the items: a callback has thrown, or the slice was cancelled. */
  async runSlice(request: SliceRequest, firstIndex: number): Promise<SliceOutcome> {
    const { outcome } = this;
    const { part, collect } = request;
    const read = part && ((await this.functionOf(part.read, request, "read")) as SourceParts<unknown>["read"]);
    const merge = collect && ((await this.functionOf(collect.by, request, "collect")) as Collect);
    this.startMs = performance.now();
    const items = request.items ?? read!(part!.data);
    this.items = isThenable(items) ? await items : items;
    this.firstIndex = firstIndex;
    this.claimed = request.claimed;
    this.limits = limitsOf(request);
    // Items that travelled together may share objects, and each must have its own.
    this.copiesItems = part === undefined || (this.catches && !this.site.arrow.options.share);
    outcome.total = this.items.length;
    const inputs: unknown[] | undefined = (outcome.inputs = part && this.catches ? [] : undefined);
    await new Promise<void>((resolve, reject) => {
      if (this.cancellation) reject(this.cancellation.reason);
      // Named first: V8 puts a function that is written straight into a property in the old generation.
      const onEnd = (error?: FlowError): void => (error ? reject(error) : resolve());
      this.onEnd = onEnd;
      this.run.queue.runNow(() => this.loop());
    });
    if (merge && outcome.count === outcome.total) await this.merge(merge, collect.layout);
    if (outcome.merged && inputs) inputs.length = 0;
    return outcome;
  }

  private async functionOf(
    from: FunctionSource,
    { parentValue }: SliceRequest,
    name: "read" | "collect",
  ): Promise<unknown> {
    if (from !== "callback") return importFunction(from);
    const { into = toArray() } = this.site.arrow.options;
    if (name === "collect") {
      const parts = (typeof into === "function" ? into(parentValue) : into).parts!;
      return parts.collect.bind(parts);
    }
    const parts = ((await this.select(parentValue)) as Source<unknown>).parts()!;
    return parts.read.bind(parts);
  }

  private async merge(collect: Collect, layout: unknown): Promise<void> {
    const { outcome } = this;
    try {
      const part = await collect(outcome.results, layout);
      if (part === undefined) return;
      Object.assign(outcome, { merged: { part, count: outcome.results.length }, results: [], offsets: [] });
    } catch {
      // The results travel, and `add` says what is wrong with them.
    }
  }

  private loop(): void {
    const { outcome, items } = this;
    while (this.state !== "stopped" && outcome.count < items.length && this.isWithinLimits()) {
      this.state = "looping";
      const mayGoOn = this.runUntil(Math.min(outcome.count + this.stride, items.length));
      if (this.cancellation) return;
      if (this.live > 0) return void (this.state = "waiting");
      if (!mayGoOn) break;
    }
    if (outcome.count > this.looked.count) this.isWithinLimits();
    outcome.msEach = Math.max(outcome.msEach, (performance.now() - this.startMs) / outcome.count || 0);
    if (!this.cancellation) this.onEnd!();
  }

  /** Returns false if the coordinator has taken the rest back. Kept small, since every thread compiles it afresh. */
  private runUntil(end: number): boolean {
    const { outcome, items, claimed, copiesItems } = this;
    const plan = this.site.children[0];
    while (outcome.count < end && this.live === 0 && this.state === "looping" && this.cancellation === undefined) {
      if (claimed !== undefined && Atomics.add(claimed, 0, 1) < 0) return false;
      const item = items[outcome.count];
      if (item instanceof BadItem) {
        this.reject(item);
        continue;
      }
      const fiber = this.spawn(this.firstIndex + outcome.count);
      fiber.item = item;
      const result = begin(fiber, plan, copiesItems ? copy(item) : item);
      if (result !== SUSPENDED) this.keep(fiber, result);
    }
    return true;
  }

  private reject({ input, error: thrown }: BadItem): void {
    const error = failureAt(this.site, thrown, "BAD_ITEM");
    this.run.reportFailure(error, input, this.catches);
    this.addFailure(input, error, undefined);
  }

  /** The clock and the size of a result each cost more than a quick item, so those are looked at in strides. */
  private isWithinLimits(): boolean {
    const { outcome, limits, looked } = this;
    const { count, results } = outcome;
    const now = performance.now();
    const msEach = (now - looked.ms) / (count - looked.count);
    if (results.length > looked.results) outcome.bytes += roughSize(results.at(-1)) * (results.length - looked.results);
    this.looked = { ms: now, count, results: results.length };
    this.stride = msEach < STRIDE.belowMs ? Math.min(count, STRIDE.items) : 1;
    if (count === 0 || now - this.startMs < limits.ms) return outcome.bytes < limits.bytes;
    outcome.msEach = msEach;
    return false;
  }

  private keep(fiber: Fiber, result: unknown): void {
    const { outcome } = this;
    if (result !== DROPPED) {
      outcome.results.push(result);
      outcome.offsets.push(outcome.count);
      outcome.inputs?.push(fiber.item);
    }
    outcome.count++;
    this.release(fiber);
  }

  onResult(fiber: Fiber, value: unknown): void {
    this.keep(fiber, value);
    if (this.state === "waiting") this.loopSoon();
  }

  onNoResult(fiber: Fiber): void {
    this.onResult(fiber, DROPPED);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    const wasWaiting = this.state === "waiting";
    this.addFailure(fiber.item, error, fiber.site.id);
    this.release(fiber);
    if (wasWaiting) this.loopSoon();
  }

  private addFailure(input: unknown, error: FlowError, site: number | undefined): void {
    this.outcome.failures.push({ offset: this.outcome.count++, input, error, site });
    if (!this.catches || isFatal(error)) this.state = "stopped";
  }

  private loopSoon(): void {
    this.run.queue.defer(() => this.loop());
  }

  protected override passOnFailure(error: FlowError): void {
    this.onEnd?.(error);
  }
}

const modules = new Map<string, Promise<Record<string, unknown>>>();

async function importFunction({ module, name }: ExportedFunction): Promise<unknown> {
  if (!modules.has(module)) modules.set(module, import(module) as Promise<Record<string, unknown>>);
  return (await modules.get(module)!)[name];
}
