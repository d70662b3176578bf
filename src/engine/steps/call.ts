import { copy } from "../../codec/copy.js";
import { claim, type Claim, type Permit } from "../../components/resources/ledger.js";
import { messageOf } from "../../errors/message.js";
import type { Context } from "../../flow/context.js";
import type { Key } from "../../flow/options.js";
import type { StepSite } from "../../flow/program.js";
import { isThenable } from "../../support/thenable.js";
import { mayBeHandled } from "../advance.js";
import { callStep, StepContext } from "../context.js";
import type { Errand, Fiber } from "../fiber.js";
import { checkedKey } from "../../flow/key.js";
import { outcomeOf } from "../outcome.js";
import { pace } from "../pace.js";
import { promptly } from "../schedulers.js";
import { MAX_IDLE, park } from "../seats.js";
import type { Stop } from "../stop.js";
import { Timer } from "../timer.js";
import type { Stopwatch } from "../watch/stopwatch.js";
import { Deadline } from "./deadline.js";
import { pauseLimits, type Charge } from "./limits.js";
import { OffloadedAttempt } from "./offloaded-attempt.js";
import { requestedDelay } from "./retry.js";
import { checkedState } from "./states.js";
import type { Station } from "./station.js";
import { failStep, leaveStep, record } from "./step.js";

type StatefulFunction = (state: unknown, value: unknown, context: Context) => unknown;

const NO_CHARGES: readonly Charge[] = [];

/** One flow's visit to a step: permits, then an attempt, here or on a worker, and backoff and more attempts as needed. */
export class Call implements Errand {
  attempt = 1;
  permit: Permit | undefined = undefined;
  private charges = NO_CHARGES;
  private stateKey: Key = undefined;
  private state: unknown = undefined;
  /** The attempt under way, if it has to hear of cancellation. */
  private current: Errand | undefined = undefined;
  private backoff: Timer | undefined = undefined;
  private stopwatch: Stopwatch | undefined = undefined;

  constructor(
    readonly fiber: Fiber,
    readonly site: StepSite,
    readonly station: Station,
    /** What the next attempt gets. */
    public input: unknown,
  ) {
    fiber.errand = this;
  }

  /** Starts with the attempt after `attemptsMade`, once `delayMs` have passed. */
  begin(attemptsMade = 0, delayMs = 0): void {
    const { station, input } = this;
    this.attempt = attemptsMade + 1;
    if (station.needsPermit) {
      const { key } = this.site.behaviour.options;
      try {
        this.charges = station.limits.map((limit) => limit.charge(input));
        this.stateKey = key && checkedKey(key(input), "key");
      } catch (thrown) {
        return this.giveUp(this.site, thrown, attemptsMade);
      }
    }
    if (attemptsMade > 0) this.backOff(delayMs);
    else this.acquire();
  }

  interrupt(stop: Stop): void {
    this.backoff?.clear();
    this.current?.interrupt(stop, this.fiber);
    if (this.fiber.status === "limit") this.permit?.release();
  }

  private acquire(): void {
    const { fiber, station } = this;
    if (fiber.cancelled) return leaveStep(fiber, this.site, undefined);
    if (!station.needsPermit) return this.invoke();
    const wake = fiber.pause("limit", () => this.invoke());
    try {
      this.permit = claim(this.claims(), () => pace.defer(wake));
    } catch (thrown) {
      return this.giveUp(this.site, thrown, this.attempt - 1);
    }
    if (!this.permit.granted) return this.makeWay();
    fiber.status = "running";
    this.invoke();
  }

  /** While it waits on its own key, flows with other keys must be able to start. */
  private makeWay(): void {
    if (this.station.hasKeyedLimit && !this.fiber.cancelled) park(this.fiber, this.station, MAX_IDLE);
  }

  private claims(): readonly Claim[] {
    const { ownClaims, state, hasKeyedLimit, offloads } = this.station;
    if (this.charges.length === 0 && !state) return ownClaims;
    const claims = ownClaims.concat(this.charges.map((charge) => charge.limit.claim(charge)));
    if (state) claims.push({ quota: state.turns.get(this.stateKey), cost: 1 });
    const seats = hasKeyedLimit && !offloads ? this.fiber.seat?.seats : undefined;
    if (seats) claims.push(seats.keyedCall);
    return claims;
  }

  private invoke(): void {
    const { fiber, site, station, input } = this;
    if (fiber.careful) this.stopwatch = fiber.run.stopwatch(fiber, site, this.attempt, station.offloads);
    if (station.offloads) return (this.current = new OffloadedAttempt(this)).submit();
    const deadline =
      station.timeoutMs > 0 ? new Deadline(fiber, station.timeoutMs, (e) => this.threw(site, e)) : undefined;
    this.current = deadline;
    const context = new StepContext(deadline ?? fiber.contextOwner, site, fiber.index, this.attempt);
    let result;
    try {
      if (station.retry && this.attempt < station.retry.attempts && !station.shares) this.input = copy(input);
      result = this.callFunction(input, context);
      // Counted from after the call, so that no clock that the function reads can show the rate exceeded.
      this.permit?.start();
      this.stopwatch?.returned();
      if (isThenable(result)) return this.awaitResult(result, input, deadline);
    } catch (thrown) {
      if (deadline?.met() !== false) this.threw(site, thrown);
      return;
    }
    if (deadline?.met() !== false) this.returned(input, result);
  }

  private callFunction(input: unknown, context: Context): unknown {
    const { fn, behaviour } = this.site;
    if (!this.station.state) return callStep(this.site, input, context);
    this.state = checkedState(this.station.state.states.get(this.stateKey, behaviour.createState!));
    return (fn as StatefulFunction)(this.state, input, context);
  }

  private awaitResult(pending: PromiseLike<unknown>, input: unknown, deadline: Deadline | undefined): void {
    Promise.resolve(pending).then(
      (result) => deadline?.met() !== false && this.returned(input, result),
      (thrown) => deadline?.met() !== false && this.threw(this.site, thrown),
    );
  }

  private returned(input: unknown, result: unknown): void {
    const { site, station } = this;
    let value;
    try {
      // A result that is part of the state would change with later calls.
      value = outcomeOf(site, input, station.state && !station.shares ? copy(result) : result);
    } catch (thrown) {
      return this.threw(site, thrown);
    }
    this.succeeded(site, value);
  }

  /** The attempt has ended well at `step`: this call's site, or a later one that travelled with it. */
  succeeded(step: StepSite, value: unknown): void {
    const { fiber } = this;
    // A step that could see its signal abort may have returned less than a whole result.
    const trusted = !fiber.cancelled || (fiber.contextOwner.controller === undefined && this.current === undefined);
    try {
      if (trusted || !fiber.run.journal) this.store(step, value);
    } catch (thrown) {
      this.stopwatch?.failed(thrown);
      return this.releaseAndGiveUp(step, thrown);
    }
    this.stopwatch?.done();
    if (this.permit === undefined) return this.passOn(step, value);
    // This flow goes on before the one that gets its permit, so that they stay in order.
    pace.hold(() => {
      this.takePermit()?.release();
      this.passOn(step, value);
    });
  }

  /** State and result are stored together or not at all, so both are encoded before either is written. */
  private store(step: StepSite, value: unknown): void {
    const writeState = this.station.state?.states.prepare(this.stateKey, this.state);
    record(this.fiber, step, value);
    writeState?.();
  }

  /** The attempt has failed at `step`. */
  threw(step: StepSite, thrown: unknown): void {
    const { fiber, station, attempt } = this;
    this.stopwatch?.failed(thrown);
    this.honourDelay(thrown);
    let again;
    try {
      again = !fiber.cancelled && station.retry !== undefined && station.retry.allows(thrown, attempt);
      // What a failed call did to the state stays, unless the call will be made afresh by a resumed run.
      const keepsState = this.state !== undefined && (again || !fiber.run.journal || mayBeHandled(fiber, step));
      if (keepsState) station.state!.states.prepare(this.stateKey, this.state)();
    } catch (another) {
      again = false;
      thrown = new AggregateError([thrown, another], `${messageOf(thrown)}, and then ${messageOf(another)}`, {
        cause: thrown,
      });
    }
    if (!again || fiber.cancelled) return this.releaseAndGiveUp(step, thrown);
    const delayMs = station.retry!.delayAfter(thrown, this.attempt++);
    fiber.run.tallies[step.id].retries++;
    fiber.entry?.noteRetry(step, attempt, delayMs);
    pace.hold(() => {
      this.takePermit()?.release();
      this.backOff(delayMs);
      if (requestedDelay(thrown) > 0) this.makeWay();
    });
  }

  protected honourDelay(thrown: unknown): void {
    const delay = requestedDelay(thrown);
    if (delay > 0) pauseLimits(this.charges, delay);
  }

  private backOff(delayMs: number): void {
    const wake = this.fiber.pause("backoff", () => this.acquire());
    if (delayMs > 0) this.backoff = new Timer(delayMs, wake);
    else pace.defer(wake);
  }

  /** Ends the attempt, and gives its permit to be released. */
  private takePermit(): Permit | undefined {
    const { permit } = this;
    this.permit = this.current = this.state = undefined;
    return permit;
  }

  /** The permit is held until the failure has had its effect, so that no waiting sibling starts after its join has failed. */
  private releaseAndGiveUp(step: StepSite, thrown: unknown): void {
    const permit = this.takePermit();
    this.giveUp(step, thrown, this.attempt);
    if (permit) promptly.schedule(() => permit.release());
  }

  protected passOn(step: StepSite, value: unknown): void {
    leaveStep(this.fiber, step, value);
  }

  protected giveUp(step: StepSite, thrown: unknown, attempts: number): void {
    if (!this.fiber.cancelled) this.fiber.entry?.forgetRetry();
    failStep(this.fiber, step, thrown, this.input, attempts);
  }
}
