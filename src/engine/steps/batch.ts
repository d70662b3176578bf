import { copy } from "../../codec/copy.js";
import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { StepSite } from "../../flow/program.js";
import { notAwaitable } from "../../support/thenable.js";
import { retire } from "../core/advance.js";
import { stepId, type ContextOwner } from "../core/context.js";
import type { SiteNotes, Table } from "../core/recorder.js";
import type { Instance } from "../core/run.js";
import { failureAt } from "../core/failures.js";
import type { Activity, Fiber, FiberStatus } from "../core/fiber.js";
import { Frame } from "../core/frame.js";
import { withResult } from "../core/outcome.js";
import type { Cancellation } from "../core/cancellation.js";
import { Call } from "./call.js";
import { InputCopy } from "./input-copy.js";
import type { NodeRuntime } from "./node-runtime.js";
import { failStep, leaveStep, saveOutcome, type StepFailure } from "./leave.js";

/** How a call ended. */
export type Answer = { readonly attempts: number } & ({ readonly results: unknown } | { readonly thrown: unknown });

/** A batch that may have been sent, as a journal keeps it for members that come back without the others. */
export interface SentBatch {
  readonly family: string;
  readonly sentAt: number;
  readonly values: unknown[];
}

/** Some members of an earlier batch, which is sent whole all the same. */
export interface BatchPart {
  readonly values: unknown[];
  /** Each member's place among the values. */
  readonly positions: readonly number[];
  /** Given if the batch has been sent for other members already. */
  readonly answer: Answer | undefined;
  /** The answer is missing if the call was cancelled. */
  onEnd(answer?: Answer): void;
}

/** One call of a `batched` node. It is a flow of its own, so limits, retries, timeouts and workers apply to it whole. */
export class Batch extends Frame implements Activity {
  readonly fiber: Fiber;
  /** A member's fiber can be reused as soon as it has its result, so the batch's name is fixed from these. */
  private readonly memberOwners: ContextOwner[];
  private readonly memberIndexes: number[];
  private readonly memberSites: StepSite[];
  /** Kept here, since a member that is cancelled before the call drops its own. */
  private readonly values: unknown[];
  private readonly inputCopies: InputCopy[] = [];
  private interrupted = 0;
  private onEnd: ((error?: FlowError) => void) | undefined = undefined;

  constructor(
    instance: Instance,
    /** The batches of its node that have not ended. */
    private readonly underWay: Set<Batch>,
    private readonly node: NodeRuntime,
    readonly members: readonly Fiber[],
    private readonly part?: BatchPart,
  ) {
    super(instance, members[0].site, undefined);
    this.fiber = this.spawn(0);
    this.fiber.instrumented = true;
    this.fiber.trace = members[0].trace;
    this.memberOwners = members.map(({ contextOwner }) => contextOwner);
    this.memberIndexes = members.map(({ index }) => index);
    this.memberSites = members.map(({ site }) => site as StepSite);
    this.values = part?.values ?? members.map(({ value }) => value);
    for (const member of members) member.activity = this;
    underWay.add(this);
  }

  get status(): FiberStatus {
    return this.fiber.status;
  }

  override path(): string {
    return this.memberOwners
      .map(({ family }, n) => stepId(family, this.memberIndexes[n], this.memberSites[n], this.instance))
      .join();
  }

  /** Under a journal the members are committed first, so that a resumed run sends the same batch under the same id. */
  begin(retry?: SiteNotes["retry"]): void {
    const { fiber, members, run, part } = this;
    if (fiber.cancelled) return retire(fiber);
    if (part?.answer) return this.conclude(part.answer);
    if (!this.sent) return this.call(retry);
    this.storeValues(this.sent);
    if (part) return this.call(retry);
    const { family } = this;
    for (const position of members.keys()) this.note(position, "batch", { family, size: members.length, position });
    this.noteRetry(retry);
    run.recorder!.afterCommit(fiber.pause("commit", () => this.call(retry)));
  }

  /** The values of the batches that may have been sent, by family. A resumed run may not get every member back. */
  private get sent(): Table | undefined {
    return this.memberSites[0].behaviour.options.pure ? undefined : this.run.recorder?.table("batches");
  }

  private storeValues(table: Table): void {
    const { family, values } = this;
    try {
      table.prepare(family, { family, sentAt: Date.now(), values } satisfies SentBatch)();
    } catch {
      // A pure step may pass on what cannot be stored. Such a batch can be sent again only if all its members return.
    }
  }

  noteRetry(retry: SiteNotes["retry"] | undefined): void {
    if (this.run.recorder) for (const position of this.members.keys()) this.note(position, "retry", retry);
  }

  private note<Name extends keyof SiteNotes>(position: number, name: Name, note: SiteNotes[Name] | undefined): void {
    const member = this.members[position];
    if (!member.cancelled) member.record?.note(name, this.memberSites[position], note);
  }

  private call(retry: SiteNotes["retry"] | undefined): void {
    const { node } = this;
    // A member's value goes two ways if it is sent again alone, or is kept for `as`. The call copies them all
    // again, which must not pass for another call that shares them.
    const valueOf = (value: unknown, n: number): unknown =>
      (node.retry || this.memberSites[n].arrow.options.as !== undefined) && !node.shares
        ? (this.inputCopies[n] = new InputCopy(`${this.site.address} member`, retry !== undefined)).copy(value)
        : value;
    let values;
    try {
      values = this.part ? copy(this.values) : this.values.map(valueOf);
    } catch (thrown) {
      return this.conclude({ thrown, attempts: retry?.attempts ?? 0 });
    }
    new BatchCall(this, this.fiber, node, values).begin(retry);
  }

  /** A member has been cancelled. The last one takes the batch with it, and its frame waits for that. */
  interrupt(cancellation: Cancellation, member: Fiber): void {
    if (++this.interrupted < this.members.length) return;
    this.fiber.trace = undefined;
    const ended = new Promise<FlowError | undefined>((resolve) => (this.onEnd = resolve));
    const noteErrors = async (): Promise<void> => (await ended)?.errors?.forEach((error) => cancellation.note(error));
    member.frame.awaitCleanup(noteErrors, (thrown) => failureAt(this.site, thrown));
    this.fail(cancellation.reason);
  }

  conclude(answer: Answer): void {
    const { part } = this;
    if ("thrown" in answer) return this.failAll(answer.thrown, answer.attempts);
    const { results, attempts } = answer;
    const size = this.values.length;
    if (!Array.isArray(results) || results.length !== size) {
      const got = Array.isArray(results) ? `${results.length} results` : preview(results);
      const problem = `a batched function must return one result for each of its ${size} values, but gave ${got}`;
      return this.failAll(new TypeError(problem), attempts);
    }
    part?.onEnd(answer);
    this.distribute(part ? part.positions.map((position): unknown => results[position]) : results, attempts);
  }

  /** Gives each member its result. Those whose result is an error to retry go again, together. */
  private distribute(results: readonly unknown[], attempt: number): void {
    const { members, node } = this;
    this.close(members.every(({ cancelled }) => !cancelled));
    const again: Fiber[] = [];
    const settlements: (() => void)[] = [];
    const given = new Set<unknown>();
    let delayMs = 0;
    members.forEach((member, n) => {
      if (member.cancelled) return;
      const site = this.memberSites[n];
      let result: unknown = results[n];
      try {
        if (result instanceof Error) {
          if (!node.retry?.allows(result, attempt)) throw result;
          const refusal = this.inputCopies[n]?.refusalToRetry(result);
          if (refusal) throw refusal;
          delayMs = Math.max(delayMs, node.retry.delayAfter(result, attempt));
          this.run.tallies[site.id].retries++;
          return void again.push(member);
        }
        notAwaitable(result, "each result of a batch");
        // A lookup may give one row for equal keys, and each flow may change its own.
        if (typeof result === "object" && !node.shares) {
          if (given.has(result)) result = copy(result);
          else given.add(result);
        }
        const { as } = site.arrow.options;
        const value = as === undefined ? result : withResult(member.value, as, result);
        member.leaveStep({ value: result });
        saveOutcome(member, site, value);
        settlements.push(() => member.cancelled ?? leaveStep(member, site, value));
      } catch (thrown) {
        // It has had its answer, so if it is ever sent again, that is another call.
        this.note(n, "batch", undefined);
        this.note(n, "retry", undefined);
        settlements.push(
          () => member.cancelled ?? failStep(member, site, { thrown, input: member.value, attempts: attempt }),
        );
      }
    });
    if (again.length > 0)
      new Batch(this.instance, this.underWay, node, again).begin({ attempts: attempt, dueAt: Date.now() + delayMs });
    for (const settle of settlements) settle();
  }

  private failAll(thrown: unknown, attempts: number): void {
    this.part?.onEnd({ thrown, attempts });
    this.close(false);
    for (const member of this.members) {
      if (!member.cancelled) failStep(member, member.site, { thrown, input: member.value, attempts });
    }
  }

  /** The values stay stored for a member with no answer, which a resume or a retry sends again. */
  private close(isAnswered: boolean): void {
    if (!this.part && isAnswered) this.sent?.prepare(this.family, undefined)();
    this.ended = true;
    this.release(this.fiber);
    this.underWay.delete(this);
    for (const member of this.members) if (!member.cancelled) member.activity = undefined;
  }

  protected override passOnFailure(error: FlowError): void {
    this.underWay.delete(this);
    this.part?.onEnd();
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
    node: NodeRuntime,
    values: unknown[],
  ) {
    super(fiber, batch.site as StepSite, node, values);
  }

  override succeeded(step: StepSite, results: unknown): void {
    if (Array.isArray(results)) for (const result of results) if (result instanceof Error) this.honourDelay(result);
    super.succeeded(step, results);
  }

  protected override passOn(step: StepSite, results: unknown): void {
    if (this.fiber.cancelled) super.passOn(step, results);
    else this.batch.conclude({ results, attempts: this.attempt });
  }

  protected override giveUp(step: StepSite, failure: StepFailure): void {
    if (this.fiber.cancelled) return super.giveUp(step, failure);
    this.noteRetry(undefined);
    this.batch.conclude(failure);
  }

  protected override noteRetry(retry: SiteNotes["retry"] | undefined): void {
    this.batch.noteRetry(retry);
  }
}
