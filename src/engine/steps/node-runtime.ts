import type { Claim } from "../../components/resources/ledger.js";
import { Quota } from "../../components/resources/quota.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { StepSite } from "../../flow/program.js";
import type { Table } from "../core/recorder.js";
import type { Limit } from "./limits.js";
import { Retry } from "./retry.js";
import { States } from "./states.js";

/** A node's policies with the numbers that they have in one run, at however many addresses the node stands. */
export class NodeRuntime {
  readonly concurrency: number | undefined;
  /** The claim on the node's own `concurrency`, if it has one. */
  readonly ownClaims: readonly Claim[];
  readonly retry: Retry | undefined;
  /** 0 for none. */
  readonly timeoutMs: number;
  readonly shares: boolean;
  readonly states: States | undefined;
  readonly needsPermit: boolean;
  readonly hasKeyedLimit: boolean;
  readonly hasBreaker: boolean;
  readonly hasRate: boolean;

  constructor(
    { behaviour, address }: StepSite,
    params: unknown,
    readonly limits: readonly Limit[],
    table: Table | undefined,
  ) {
    const { kind, options } = behaviour;
    const concurrency = (this.concurrency = resolveNumber("concurrency", options.concurrency, params, address));
    this.ownClaims = concurrency === undefined ? [] : [{ quota: new Quota({ concurrency }), cost: 1 }];
    this.hasKeyedLimit = limits.some(({ keyed }) => keyed);
    this.hasBreaker = limits.some(({ breakers }) => breakers);
    this.hasRate = limits.some(({ options }) => options.rate);
    // A breaker is of no use to a flow that has failed for good.
    const retry = options.retry ?? (this.hasBreaker ? {} : undefined);
    this.retry = retry && new Retry(retry, params, address);
    const timeoutMs = resolveNumber("timeoutMs", options.timeoutMs, params, address) ?? Infinity;
    this.timeoutMs = timeoutMs === Infinity ? 0 : timeoutMs;
    this.shares = options.share === true;
    this.states = kind === "stateful" ? new States(behaviour, table, retry !== undefined && !this.shares) : undefined;
    this.needsPermit = concurrency !== undefined || limits.length > 0 || this.states !== undefined;
  }
}
