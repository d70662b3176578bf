import type { Site, StepSite } from "../../flow/program.js";
import { DROPPED } from "../core/outcome.js";
import { RemoteActivity } from "../core/remote-activity.js";
import type { Run } from "../core/run.js";
import type { Call } from "./call.js";

const companionsInRun = new WeakMap<Run, (readonly StepSite[] | undefined)[]>();

/** The steps that travel to a worker with `first`: its neighbours, as far as no commit or policy lies between them. */
export function companionsOf(run: Run, first: StepSite): readonly StepSite[] {
  if (!first.offloaded || !run.remote) return [first];
  const known = companionsInRun.get(run) ?? companionsInRun.set(run, []).get(run)!;
  if (known[first.id]) return known[first.id]!;
  const travelsFreely = ({ plain, offloaded }: Site): boolean => plain && offloaded && !run.watcher.seesEveryStep;
  const steps = [first];
  for (let last = first; travelsFreely(last) && travelsFreely(last.next); steps.push(last)) {
    if (run.recorder && !last.behaviour.options.pure) break;
    last = last.next as StepSite;
  }
  return (known[first.id] = steps);
}

/** One attempt of a call that a worker makes. */
export class OffloadedAttempt extends RemoteActivity<StepSite> {
  constructor(private readonly call: Call) {
    super(call.fiber, companionsOf(call.fiber.run, call.site), call.input);
    this.attempt = call.attempt;
    this.timeoutMs = call.node.timeoutMs;
    this.reportsStart = call.node.hasRate;
  }

  override started(): void {
    this.call.started();
  }

  protected onResult(value: unknown): void {
    this.call.succeeded(this.steps[this.steps.length - 1], value);
  }

  protected override onDrop(offset: number): void {
    this.call.succeeded(this.steps[offset], DROPPED);
  }

  protected onError(offset: number, error: unknown): void {
    this.call.threw(this.steps[offset], error);
  }
}
