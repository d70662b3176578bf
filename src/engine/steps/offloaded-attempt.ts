import type { StepSite } from "../../flow/program.js";
import type { Errand } from "../fiber.js";
import { DROPPED } from "../outcome.js";
import type { CallOrigin, RemoteCall } from "../remote.js";
import { park } from "../seats.js";
import type { Stop } from "../stop.js";
import type { Call } from "./call.js";

let lastOrigin: CallOrigin = { family: "" };

/** One attempt of a call, as a worker sees it. */
export class OffloadedAttempt implements RemoteCall, Errand {
  readonly steps: readonly StepSite[];
  readonly value: unknown;
  readonly attempt: number;
  readonly index: number;
  readonly divisible = false;
  readonly mayWait = false;

  private endIdling: (() => void) | undefined = undefined;

  constructor(private readonly call: Call) {
    this.steps = call.fiber.run.companionsOf(call.site);
    this.value = call.input;
    this.attempt = call.attempt;
    this.index = call.fiber.index;
  }

  get timeoutMs(): number {
    return this.call.station.timeoutMs;
  }

  get origin(): CallOrigin {
    const { family } = this.call.fiber.contextOwner;
    return lastOrigin.family === family ? lastOrigin : (lastOrigin = { family });
  }

  get reportsStart(): boolean {
    return this.call.station.limits.some((limit) => limit.hasRate);
  }

  submit(): void {
    const { fiber, site } = this.call;
    const remote = fiber.run.remote!;
    fiber.status = "worker";
    remote.submit(this);
    if (!fiber.cancelled) park(fiber, site, remote.demand(this.steps));
  }

  interrupt(stop: Stop): void {
    this.call.fiber.run.remote!.abort(this, stop.reason);
  }

  started(): void {
    this.call.permit?.start();
  }

  demandRose(): void {
    const { fiber, site } = this.call;
    if (fiber.parked) fiber.seat!.seats!.raiseDemand(site, fiber.run.remote!.demand(this.steps));
  }

  idles(): void {
    if (!this.endIdling) this.call.fiber.idlesUntil(new Promise<void>((resolve) => (this.endIdling = resolve)));
  }

  resolve(value: unknown): void {
    this.endIdling?.();
    this.call.succeeded(this.steps[this.steps.length - 1], value);
  }

  drop(offset: number): void {
    this.endIdling?.();
    this.call.succeeded(this.steps[offset], DROPPED);
  }

  reject(offset: number, error: unknown): void {
    this.endIdling?.();
    this.call.threw(this.steps[offset], error);
  }
}
