import type { Limiter } from "../../flow/limiter.js";
import type { Behaviour } from "../../flow/node.js";
import { isCentral, type Site, type StepSite } from "../../flow/program.js";
import type { Fiber } from "../core/fiber.js";
import type { Frame } from "../core/frame.js";
import type { Instance, Run } from "../core/run.js";
import { Batcher } from "./batcher.js";
import { answerFromCache, type ResultStore } from "./cached-step.js";
import { Call } from "./call.js";
import { Distinct, nameOf, type RememberedKeys } from "./distinct.js";
import { Limit } from "./limits.js";
import { NodeRuntime } from "./node-runtime.js";
import { companionsOf } from "./offloaded-attempt.js";

/** What the cache file holds for the nodes of one run. */
export interface NodeStores {
  readonly results: ReadonlyMap<Behaviour, ResultStore>;
  readonly keys: ReadonlyMap<Behaviour, RememberedKeys>;
}

/** All that one run keeps for one node. */
interface NodeParts {
  readonly runtime: NodeRuntime;
  readonly cache: ResultStore | undefined;
  readonly batcher: Batcher | undefined;
  readonly distinct: Distinct | undefined;
}

/** The nodes of one run, and the way into any step that needs more than a bare call. */
export class Nodes {
  private readonly parts = new Map<Behaviour, NodeParts>();
  private readonly limits = new Map<Limiter, Limit>();
  /** The flows and arrows that have failed, if any keys are to be remembered. A journal keeps them on disk. */
  private readonly failedFlows = new Set<string>();
  private readonly enterAgain = this.enter.bind(this);

  constructor(
    /** The one that a batch belongs to. */
    private readonly instance: Instance,
    /** What numeric options are worked out from. A worker has to ask for it, so it is got only if one needs it. */
    private readonly input: () => unknown,
    private readonly stores: NodeStores | undefined,
  ) {}

  private get run(): Run {
    return this.instance.run;
  }

  enter(fiber: Fiber, site: StepSite, value: unknown): void {
    const { runtime, cache, batcher, distinct } = this.partsOf(site);
    if (distinct) return distinct.enter(fiber, site, value);
    if (cache && fiber.onLeave === undefined && answerFromCache(cache, fiber, site, value, this.enterAgain)) return;
    const { record, run } = fiber;
    // Of the steps that travel to a worker together, only the last can have effects.
    if (record?.isUncommitted && !companionsOf(run, site).at(-1)!.behaviour.options.pure) {
      return run.recorder!.afterCommit(fiber.pause("commit", () => this.enter(fiber, site, value)));
    }
    if (batcher) batcher.add(fiber, site, value);
    else new Call(fiber, site, runtime, value).begin(record?.noteAt("retry", site));
  }

  /** Throws `INVALID_OPTION` the first time, if a numeric option is wrong. */
  partsOf(site: StepSite): NodeParts {
    return this.parts.get(site.behaviour) ?? this.open(site);
  }

  /** None, unless the node has been opened. */
  limitsAt({ behaviour }: Site): readonly Limit[] {
    return (behaviour && this.parts.get(behaviour)?.runtime.limits) ?? [];
  }

  private open(site: StepSite): NodeParts {
    const { instance, stores } = this;
    const { behaviour } = site;
    const { kind, options } = behaviour;
    const { attempts, delayMs, maxDelayMs } = options.retry ?? {};
    const needsInput =
      isCentral(behaviour) ||
      [attempts, delayMs, maxDelayMs, options.timeoutMs].some((each) => typeof each === "function");
    const params = needsInput ? this.input() : undefined;
    const limits = limitersOf(behaviour).map((limiter) => this.limitOf(limiter, site, params));
    const table = kind === "stateful" || kind === "distinct" ? this.run.recorder?.table(site) : undefined;
    const runtime = new NodeRuntime(site, params, limits, table);
    const parts = {
      runtime,
      cache: stores?.results.get(behaviour),
      batcher: kind === "batched" ? new Batcher(instance, site, runtime, params) : undefined,
      distinct: kind === "distinct" ? new Distinct(table, stores?.keys.get(behaviour)) : undefined,
    };
    this.parts.set(behaviour, parts);
    return parts;
  }

  private limitOf(limiter: Limiter, { address }: StepSite, params: unknown): Limit {
    // Only limiters with the same option are counted, so that adding a rate to a step does not reset its budget.
    const names = (option: "total" | "rate"): string[] =>
      this.run.program.sites.flatMap((site) => {
        const limiters = site.behaviour ? limitersOf(site.behaviour) : [];
        const position = limiters.filter(({ options }) => options[option] !== undefined).indexOf(limiter);
        return position < 0 ? [] : `${site.address} ${position}`;
      });
    if (!this.limits.has(limiter)) this.limits.set(limiter, new Limit(this.run, limiter, params, address, names));
    return this.limits.get(limiter)!;
  }

  /** Tells `distinct` whether a flow or an arrow has succeeded. The last verdict stands. */
  noteVerdict(of: Fiber | Frame, hasFailed: boolean): void {
    if (!this.stores?.keys.size) return;
    const name = nameOf(of);
    const table = this.run.recorder?.table("failed flows");
    if (!table) this.failedFlows.add(name);
    else if (hasFailed || table.get(name) === true) table.prepare(name, hasFailed)();
  }

  /** Called once the run has succeeded. */
  rememberKeys(): void {
    const table = this.run.recorder?.table("failed flows");
    const hasFailed = (flow: string): boolean => (table ? table.get(flow) === true : this.failedFlows.has(flow));
    for (const [behaviour, { distinct }] of this.parts) if (behaviour.options.remember) distinct!.remember(hasFailed);
  }

  close(): void {
    for (const { breakers } of this.limits.values()) breakers?.close();
  }
}

function limitersOf({ options }: Behaviour): Limiter[] {
  return [...new Set([options.limit ?? []].flat())];
}
