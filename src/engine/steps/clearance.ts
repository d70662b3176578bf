import { claim, type Claim, type Permit } from "../../components/resources/ledger.js";
import type { Quota } from "../../components/resources/quota.js";
import { makeWay } from "../core/admission.js";
import type { Fiber } from "../core/fiber.js";
import { whenUnparked } from "./leave.js";
import type { Charge } from "./limits.js";
import type { NodeRuntime } from "./node-runtime.js";
import { amountIn } from "./retry.js";

export interface ClearanceListener {
  readonly attempt: number;
  cleared(): void;
  refused(thrown: unknown): void;
}

/**
 * What one call needs before each attempt, in this order: closed breakers, a permit for all its quotas, room in its
 * budgets, and a commit of what it has reserved.
 */
export class Clearance {
  private readonly charges: readonly Charge[];
  private permit: Permit | undefined = undefined;
  /** Whether the attempt has been let go, so that only its end gives anything back. */
  private isInUse = false;

  /** Throws what a limiter's `key` or `cost` throws. */
  constructor(
    private readonly fiber: Fiber,
    private readonly node: NodeRuntime,
    private readonly input: unknown,
    /** A stateful node's quota of one for the call's key. */
    private readonly turn: (() => Quota) | undefined,
    private readonly listener: ClearanceListener,
  ) {
    this.charges = node.limits.map((limit) => limit.charge(input));
  }

  acquire(): void {
    const { fiber } = this;
    if (this.isHeldByBreaker()) return;
    const wake = fiber.pause("limit", () => this.granted());
    try {
      this.permit = claim(this.claims(), () => fiber.run.queue.defer(wake));
    } catch (thrown) {
      return this.refuse(thrown);
    }
    if (!this.permit.granted) return this.makeWay();
    fiber.status = "running";
    this.granted();
  }

  /** While it waits on its own key, flows with other keys must be able to start. */
  makeWay(): void {
    if (this.node.hasKeyedLimit) makeWay(this.fiber, this.node, this.input);
  }

  /** What keeps it waiting for a permit: the node's own concurrency, a limiter, or the turn at a state. */
  obstacle(): "concurrency" | Charge | "state" | undefined {
    if (this.node.ownClaims.some(({ quota }) => quota.isFull(1))) return "concurrency";
    return this.charges.find(({ quota, cost }) => quota?.hasRoom(cost) === false) ?? (this.turn && "state");
  }

  private claims(): readonly Claim[] {
    const { ownClaims, hasKeyedLimit } = this.node;
    const { admission, site, run } = this.fiber;
    if (this.charges.length === 0 && !this.turn) return ownClaims;
    const claims = ownClaims.concat(this.charges.map((charge) => charge.claim()));
    if (this.turn) claims.push({ quota: this.turn(), cost: 1 });
    if (hasKeyedLimit && admission?.elastic && !(site.offloaded && run.remote)) claims.push(admission.keyedCall);
    return claims;
  }

  /** Held flows make room for others, so that the probes are spread over many. */
  private isHeldByBreaker(): boolean {
    const { fiber } = this;
    const charge = this.node.hasBreaker ? this.charges.find((each) => each.breaker?.holds(each)) : undefined;
    if (!charge) return false;
    const resume = (): void => (charge.isProbe ? this.acquire() : whenUnparked(fiber, () => this.acquire()));
    charge.breaker!.hold(charge, fiber, this.listener.attempt, fiber.pause("breaker", resume));
    this.releasePermit();
    makeWay(fiber, this.node, this.input);
    return true;
  }

  private granted(): void {
    const { fiber, charges } = this;
    if (this.isHeldByBreaker()) return;
    let isRecorded = false;
    try {
      // All or none: two calls that each held one budget and waited for the other would wait for ever.
      const short = charges.find((charge) => !charge.fitsBudget());
      if (short) return short.awaitBudget(fiber.pause("limit", () => this.granted()));
      for (const charge of charges) isRecorded = charge.reserve() || isRecorded;
    } catch (thrown) {
      return this.refuse(thrown);
    }
    if (!isRecorded) return this.go();
    fiber.run.recorder!.afterCommit(fiber.pause("commit", () => this.go()));
  }

  private go(): void {
    if (this.fiber.run.isDraining) return void (this.fiber.status = "turn");
    this.isInUse = true;
    this.listener.cleared();
  }

  private refuse(thrown: unknown): void {
    this.fiber.status = "running";
    this.listener.refused(thrown);
    this.withdraw();
  }

  started(): void {
    this.permit?.start();
  }

  /** Throws what `actualCost` throws. */
  succeeded(result: unknown): void {
    for (const charge of this.charges) {
      charge.breaker?.report(charge, false);
      charge.settle(charge.actualCostOf(result), this.permit!);
    }
  }

  /** Returns true if an outage was known already, so that the failure costs the flow no attempt. */
  failed(thrown: unknown, isRetryable: boolean): boolean {
    let costsNoAttempt = false;
    for (const charge of this.charges) {
      if (!this.fiber.cancelled && charge.breaker?.report(charge, isRetryable, thrown)) costsNoAttempt = true;
      charge.settle(amountIn(thrown, "actualCost"), this.permit!);
    }
    return costsNoAttempt;
  }

  /** Honours a delay that an error asked for: in the limiters of the call's key, or in all its limiters if none has keys. */
  pauseLimits(ms: number): void {
    for (const charge of this.charges) if (charge.limit.keyed || !this.node.hasKeyedLimit) charge.pause(ms);
  }

  /** The attempt has ended. */
  release(): void {
    for (const charge of this.charges) charge.end(this.isInUse);
    this.isInUse = false;
    this.releasePermit();
  }

  /** The flow has been cancelled. An attempt that is under way keeps what it holds until it ends. */
  withdraw(): void {
    if (!this.isInUse) this.release();
  }

  private releasePermit(): void {
    const { permit } = this;
    this.permit = undefined;
    permit?.release();
  }
}
