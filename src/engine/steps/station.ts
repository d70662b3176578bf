import type { Claim } from "../../components/resources/ledger.js";
import { KeyedQuotas, Quota } from "../../components/resources/quota.js";
import { resolveNumber } from "../../flow/numeric.js";
import { hasNoPolicy, type Site, type StepSite } from "../../flow/program.js";
import type { Execution } from "../execution.js";
import { Batcher } from "./batcher.js";
import { Limit } from "./limits.js";
import { Retry } from "./retry.js";
import { MemoryStates, type States } from "./states.js";

/** What a run keeps for one node, at however many addresses the node stands. */
export class Station {
  readonly concurrency: number | undefined;
  /** The claim on the node's own `concurrency`, if it has one. */
  readonly ownClaims: readonly Claim[];
  readonly limits: readonly Limit[];
  readonly retry: Retry | undefined;
  /** 0 for none. */
  readonly timeoutMs: number;
  readonly shares: boolean;
  readonly offloads: boolean;
  /** A stateful node's states, and a quota of one for each key: that is what serves one flow at a time. */
  readonly state: { readonly states: States; readonly turns: KeyedQuotas } | undefined;
  readonly batcher: Batcher | undefined;
  readonly needsPermit: boolean;
  readonly hasKeyedLimit: boolean;

  constructor(run: Execution, site: StepSite) {
    const { params } = run;
    const { address } = site;
    const { kind, options } = site.behaviour;
    const concurrency = (this.concurrency = resolveNumber("concurrency", options.concurrency, params, address));
    this.ownClaims = concurrency === undefined ? [] : [{ quota: new Quota({ concurrency }), cost: 1 }];
    this.limits = [...new Set([options.limit ?? []].flat())].map((limiter) => new Limit(limiter, params, address));
    this.retry = options.retry && new Retry(options.retry, params, address);
    const timeoutMs = resolveNumber("timeoutMs", options.timeoutMs, params, address) ?? Infinity;
    this.timeoutMs = timeoutMs === Infinity ? 0 : timeoutMs;
    this.shares = options.share === true;
    this.offloads = run.remote !== undefined && options.offload === true;
    this.state =
      kind === "stateful"
        ? { states: run.journal?.statesOf(site) ?? new MemoryStates(), turns: new KeyedQuotas({ concurrency: 1 }) }
        : undefined;
    this.batcher = kind === "batched" ? new Batcher(run, site, this) : undefined;
    this.hasKeyedLimit = this.limits.some((limit) => limit.keyed);
    this.needsPermit = concurrency !== undefined || this.limits.length > 0 || this.state !== undefined;
  }
}

/** The offloaded steps that travel with `first`: its neighbours, as far as no commit or policy lies between them. */
export function companionsOf(first: StepSite, journalled: boolean): StepSite[] {
  const travelsFreely = ({ behaviour }: Site): boolean => behaviour?.options.offload === true && hasNoPolicy(behaviour);
  const steps = [first];
  for (let last = first; travelsFreely(last) && travelsFreely(last.next); steps.push(last)) {
    if (journalled && !last.behaviour.options.pure) break;
    last = last.next as StepSite;
  }
  return steps;
}
