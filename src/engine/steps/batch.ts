import { copy } from "../../codec/copy.js";
import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { StepSite } from "../../flow/program.js";
import { notAwaitable } from "../../support/thenable.js";
import { retire } from "../advance.js";
import { stepId, type ContextOwner } from "../context.js";
import type { Execution } from "../execution.js";
import { failureAt } from "../failures.js";
import type { Errand, Fiber, FiberStatus } from "../fiber.js";
import { Frame } from "../frame.js";
import { withResult } from "../outcome.js";
import type { Stop } from "../stop.js";
import { Call } from "./call.js";
import type { Station } from "./station.js";
import { failStep, leaveStep, record } from "./step.js";

/** One call of a `batched` node. It is a flow of its own, so limits, retries, timeouts and workers apply to it whole. */
export class Batch extends Frame implements Errand {
  private readonly fiber: Fiber;
  /** A member's fiber can be reused as soon as it has its result, so the batch's name is fixed from these. */
  private readonly memberOwners: ContextOwner[];
  private readonly memberIndexes: number[];
  private readonly memberSites: StepSite[];
  private interrupted = 0;
  private onEnd: ((error?: FlowError) => void) | undefined = undefined;

  constructor(
    run: Execution,
    private readonly station: Station,
    private readonly members: readonly Fiber[],
  ) {
    super(run, members[0].site, undefined);
    this.fiber = this.spawn(0);
    this.fiber.careful = run.isWatched;
    this.fiber.span = members[0].span;
    this.memberOwners = members.map(({ contextOwner }) => contextOwner);
    this.memberIndexes = members.map(({ index }) => index);
    this.memberSites = members.map(({ site }) => site as StepSite);
    for (const member of members) member.errand = this;
    station.batcher!.batches.add(this);
  }

  get status(): FiberStatus {
    return this.fiber.status;
  }

  override path(): string {
    return this.memberOwners.map(({ family }, n) => stepId(family, this.memberIndexes[n], this.memberSites[n])).join();
  }

  begin(attemptsMade = 0, delayMs = 0): void {
    const { station } = this;
    // A member's value goes two ways if it is sent again alone, or is kept for `as`.
    const valueOf = ({ value, site }: Fiber): unknown =>
      (station.retry || site.arrow.options.as !== undefined) && !station.shares ? copy(value) : value;
    if (this.fiber.cancelled) return retire(this.fiber);
    let values;
    try {
      values = this.members.map(valueOf);
    } catch (thrown) {
      return this.failAll(thrown, attemptsMade);
    }
    new BatchCall(this, this.fiber, station, values).begin(attemptsMade, delayMs);
  }

  /** A member has been cancelled. The last one takes the batch with it, and its frame waits for that. */
  interrupt(stop: Stop, member: Fiber): void {
    if (++this.interrupted < this.members.length) return;
    this.fiber.span = undefined;
    const ended = new Promise<FlowError | undefined>((resolve) => (this.onEnd = resolve));
    const noteErrors = async (): Promise<void> => (await ended)?.errors?.forEach((error) => stop.note(error));
    member.frame.chore(noteErrors, (thrown) => failureAt(this.site, thrown));
    this.fail(stop.reason);
  }

  /** Gives each member its part of the results. Those whose part is an error to retry go again, together. */
  distribute(results: unknown, attempt: number): void {
    const { members, station } = this;
    if (!Array.isArray(results) || results.length !== members.length) {
      const got = Array.isArray(results) ? `${results.length} results` : preview(results);
      const problem = `a batched function must return one result for each of its ${members.length} values, but gave ${got}`;
      return this.failAll(new TypeError(problem), attempt);
    }
    this.close();
    const again: Fiber[] = [];
    const settlements: (() => void)[] = [];
    let delayMs = 0;
    members.forEach((member, n) => {
      if (member.cancelled) return;
      const site = this.memberSites[n];
      const result: unknown = results[n];
      try {
        if (result instanceof Error) {
          if (!station.retry?.allows(result, attempt)) throw result;
          delayMs = Math.max(delayMs, station.retry.delayAfter(result, attempt));
          this.run.tallies[site.id].retries++;
          return void again.push(member);
        }
        notAwaitable(result, "each result of a batch");
        const { as } = site.arrow.options;
        const value = as === undefined ? result : withResult(member.value, as, result);
        record(member, site, value);
        settlements.push(() => member.cancelled ?? leaveStep(member, site, value));
      } catch (thrown) {
        settlements.push(() => member.cancelled ?? failStep(member, site, thrown, member.value, attempt));
      }
    });
    if (again.length > 0) new Batch(this.run, station, again).begin(attempt, delayMs);
    for (const settle of settlements) settle();
  }

  failAll(thrown: unknown, attempts: number): void {
    this.close();
    for (const member of this.members) {
      if (!member.cancelled) failStep(member, member.site, thrown, member.value, attempts);
    }
  }

  private close(): void {
    this.ended = true;
    this.release(this.fiber);
    this.station.batcher!.batches.delete(this);
    for (const member of this.members) if (!member.cancelled) member.errand = undefined;
  }

  protected override passOnFailure(error: FlowError): void {
    this.station.batcher!.batches.delete(this);
    this.onEnd?.(error);
  }

  // Its one fiber never passes beyond the step.
  onResult(): void {}
  onNoResult(): void {}
}

class BatchCall extends Call {
  constructor(
    private readonly batch: Batch,
    fiber: Fiber,
    station: Station,
    values: unknown[],
  ) {
    super(fiber, batch.site as StepSite, station, values);
  }

  override succeeded(step: StepSite, results: unknown): void {
    if (Array.isArray(results)) for (const result of results) if (result instanceof Error) this.honourDelay(result);
    super.succeeded(step, results);
  }

  protected override passOn(step: StepSite, results: unknown): void {
    if (this.fiber.cancelled) super.passOn(step, results);
    else this.batch.distribute(results, this.attempt);
  }

  protected override giveUp(step: StepSite, thrown: unknown, attempts: number): void {
    if (this.fiber.cancelled) super.giveUp(step, thrown, attempts);
    else this.batch.failAll(thrown, attempts);
  }
}
