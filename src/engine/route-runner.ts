/** The engine as a worker uses it: it is given a route and items, and runs them as the coordinator would. */
import { AsyncResource } from "node:async_hooks";
import { FlowError } from "../errors/flow-error.js";
import type { Context } from "../flow/context.js";
import { behaviourOf } from "../flow/node.js";
import { END } from "../flow/compile.js";
import { Plan, Program, Site, type StepSite } from "../flow/program.js";
import { launch } from "./core/advance.js";
import { interrupt } from "./core/cancel.js";
import { Cancellation } from "./core/cancellation.js";
import type { Fiber } from "./core/fiber.js";
import { Frame } from "./core/frame.js";
import type { CallOrigin } from "./core/remote.js";
import type { Instance } from "./core/run.js";
import type { Services } from "./core/services.js";
import type { Tally } from "./core/tally.js";
import { Execution, type ExecutionHost } from "./execution.js";
import type { SliceOutcome, SliceRequest } from "./parts/protocol.js";
import { SliceRunner } from "./parts/slice-runner.js";
import { Call } from "./steps/call.js";
import { StepTimer } from "./watch/step-timer.js";

/** What neighbouring calls have in common. */
export interface RouteTerms {
  readonly origin: CallOrigin;
  readonly attempt: number;
  readonly timeoutMs: number;
}

/** A worker, as its routes see it. Each call ends in exactly one of the first four. A call is known by its slot. */
export interface RouteHost {
  /** Throws, and reports nothing, if the codec refuses the value. */
  resolved(slot: number, value: unknown): void;
  dropped(slot: number, offset: number): void;
  failed(slot: number, offset: number, error: unknown): void;
  timedOut(slot: number): void;
  idles(slot: number): void;
  timed(site: number, ms: number): void;
  /** What the codec would throw for this result, as the item's own failure. */
  refusalOf(result: unknown): FlowError | undefined;
  readonly services: Services;
  params(): unknown;
}

export interface RouteRunner {
  start(slot: number, index: number, terms: RouteTerms, value: unknown): void;
  /** The call still ends, once its function has. */
  abort(slot: number, reason: FlowError): void;
}

/** `steps` are the ids of neighbouring steps, or the id of a plan's end for the slices of a join. */
export function openRoute(program: Program, steps: readonly number[], host: RouteHost): RouteRunner {
  return program.sites[steps[0]].kind === "end" ? new SliceRoute(program, host) : new StepRoute(program, steps, host);
}

/** The first calls are all timed, since batches are sized by them. A slice is timed as a whole, and its steps only for stats. */
const SAMPLE_GAP = { calls: (flows: number) => Math.min(flows >> 1, 16), slice: () => 1024 };

function executionOf(
  program: Program,
  host: RouteHost,
  own: Pick<ExecutionHost, "abort" | "onFailure">,
  sampleGap: (flows: number) => number,
): Execution {
  const { services } = host;
  const execution = new Execution(program, {
    ...own,
    kind: "worker",
    context: new AsyncResource("millrace"),
    graceMs: 5000,
    services,
    params: () => host.params(),
    frames: () => [],
    log: services.write,
  });
  execution.watcher = new StepTimer((site, ms) => host.timed(site, ms), sampleGap);
  return execution;
}

function instanceOf(run: Execution, origin: CallOrigin, host: RouteHost): Instance {
  const params = ((): unknown => (origin.params ? origin.params.value : host.params())) as Context["params"];
  return {
    run,
    id: origin.family,
    params,
    labels: origin.labels,
    scope: undefined,
    inbox: undefined,
    originOf: () => origin,
  };
}

/** Kept for each program, so that steps that were fused for one run stay so for the next. */
const excerpts = new WeakMap<Program, Map<string, Program>>();

/** A program of just these steps, under their own ids. Their policies stay with the coordinator, but for the timeout. */
function excerptOf(program: Program, steps: readonly number[], timeoutMs: number): Program {
  const known = excerpts.get(program) ?? excerpts.set(program, new Map()).get(program)!;
  const name = `${steps.join()} ${timeoutMs}`;
  if (known.has(name)) return known.get(name)!;
  const originals = steps.map((id) => program.sites[id] as StepSite);
  const plan = new Plan(originals[0].plan.definition, originals[0].plan.address, undefined);
  for (const { id, address, as, behaviour } of originals) {
    const bare = behaviourOf(behaviour.kind === "filter" ? "filter" : "plain", behaviour.name, behaviour.fn, {
      timeoutMs: timeoutMs || undefined,
    });
    plan.sites.push(new Site(id, address, { kind: "step", options: { as }, children: [], behaviour: bare }, plan));
  }
  plan.sites.push(new Site(originals.at(-1)!.next.id, plan.address, END, plan));
  plan.first = plan.sites[0];
  const sites: Site[] = [];
  plan.sites.forEach((site, n) => ((sites[site.id] = site).next = plan.sites[n + 1] ?? site));
  return known.set(name, new Program(plan, [plan], sites)).get(name)!;
}

class StepRoute implements RouteRunner {
  private execution: Execution | undefined = undefined;
  private frame: StepCalls | undefined = undefined;
  private readonly waiting = new Map<number, Fiber>();

  constructor(
    private readonly program: Program,
    private readonly steps: readonly number[],
    private readonly host: RouteHost,
  ) {}

  start(slot: number, index: number, terms: RouteTerms, value: unknown): void {
    if (this.frame?.terms !== terms) this.frame = this.frameFor(terms);
    this.frame.start(slot, index, value);
  }

  private frameFor(terms: RouteTerms): StepCalls {
    const { host } = this;
    const program = excerptOf(this.program, this.steps, terms.timeoutMs);
    // A service's flows may each have their own timeout.
    const isNew = this.execution?.program !== program;
    if (isNew) this.execution = executionOf(program, host, { abort: crash, onFailure: () => {} }, SAMPLE_GAP.calls);
    const instance = instanceOf(this.execution!, terms.origin, host);
    if (isNew) this.execution!.configure(instance, () => undefined, undefined, program.root.sites);
    return new StepCalls(instance, terms, host, this.waiting);
  }

  abort(slot: number, reason: FlowError): void {
    const fiber = this.waiting.get(slot);
    if (!fiber || fiber.cancelled) return;
    const cancellation = (fiber.cancelled = new Cancellation(reason));
    fiber.run.queue.runNow(() => interrupt(fiber, cancellation));
  }
}

/** The coordinator deals with a worker's death, and finds the item that is to blame. */
function crash(error: FlowError): void {
  process.nextTick(() => {
    throw error.cause;
  });
}

/** Calls with the same terms. A fiber's `turn` is its call's slot. */
class StepCalls extends Frame {
  private readonly plan: Plan;

  constructor(
    instance: Instance,
    readonly terms: RouteTerms,
    private readonly routeHost: RouteHost,
    private readonly waiting: Map<number, Fiber>,
  ) {
    super(instance, instance.run.program.root.first, undefined);
    this.plan = this.site.plan;
    this.familyName = terms.origin.family;
  }

  start(slot: number, index: number, value: unknown): void {
    const { attempt } = this.terms;
    const run = this.run as Execution;
    const first = this.site as StepSite;
    const fiber = this.spawn(index);
    fiber.turn = slot;
    fiber.site = first;
    run.queue.runNow(() => {
      if (attempt === 1) launch(fiber, this.plan, value);
      else new Call(fiber, first, run.nodes.partsOf(first).runtime, value).begin({ attempts: attempt - 1, dueAt: 0 });
    });
    if (fiber.status !== "idle") this.waiting.set(slot, fiber);
  }

  onResult(fiber: Fiber, value: unknown): void {
    const { routeHost } = this;
    try {
      routeHost.resolved(fiber.turn, value);
    } catch (thrown) {
      routeHost.failed(fiber.turn, this.plan.sites.length - 2, thrown);
    }
    this.release(fiber);
  }

  onNoResult(fiber: Fiber): void {
    this.routeHost.dropped(fiber.turn, this.offsetOf(fiber));
    this.release(fiber);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    if (error.code === "TIMEOUT" && this.terms.timeoutMs > 0 && !("cause" in error))
      this.routeHost.timedOut(fiber.turn);
    else this.routeHost.failed(fiber.turn, this.offsetOf(fiber), thrownIn(error));
    this.release(fiber);
  }

  override onRetired(fiber: Fiber): void {
    const { errors } = fiber.cancelled!;
    this.routeHost.failed(fiber.turn, this.offsetOf(fiber), errors.length > 1 ? thrownIn(errors[1]) : errors[0]);
    this.release(fiber);
  }

  override onIdle(fiber: Fiber): void {
    if (fiber.status !== "idle") this.routeHost.idles(fiber.turn);
  }

  override release(fiber: Fiber): void {
    if (this.waiting.size > 0) this.waiting.delete(fiber.turn);
    super.release(fiber);
  }

  private offsetOf({ site }: Fiber): number {
    return Math.min(this.plan.sites.indexOf(site), this.plan.sites.length - 2);
  }
}

/** What the step threw. The coordinator wraps it again, once it has decided about a retry. */
function thrownIn(error: FlowError): unknown {
  if (error.code === "STEP_FAILED") return error.cause;
  return new FlowError(
    error.code,
    error.message.slice(error.node!.length + 2),
    "cause" in error ? { cause: error.cause } : {},
  );
}

/** Each slice has an execution of its own, so that its counts are its own. */
class SliceRoute implements RouteRunner {
  private readonly running = new Map<number, SliceRunner>();

  constructor(
    private readonly program: Program,
    private readonly host: RouteHost,
  ) {}

  start(slot: number, index: number, { origin }: RouteTerms, value: unknown): void {
    const { program, host } = this;
    const request = value as SliceRequest;
    const reports: SliceOutcome["reports"] = [];
    const onFailure = (error: FlowError, input: unknown, handled: boolean): void =>
      void reports.push({ error, input, handled });
    const execution = executionOf(program, host, { abort: (error) => runner.fail(error), onFailure }, SAMPLE_GAP.slice);
    const instance = instanceOf(execution, origin, host);
    const runner = new SliceRunner(instance, program.sites[request.site], origin.family, () => host.idles(slot));
    const run = async (): Promise<void> => {
      execution.configure(instance, instance.params, undefined, runner.sitesWithin());
      const outcome = await runner.runSlice(request, index);
      this.report(slot, runner, { ...outcome, reports, counts: countsOf(execution.tallies) });
    };
    this.running.set(slot, runner);
    void run()
      .catch((thrown) => host.failed(slot, 0, thrown))
      .finally(() => {
        runner.dispose();
        if (this.running.get(slot) === runner) this.running.delete(slot);
      });
  }

  private report(slot: number, runner: SliceRunner, outcome: SliceOutcome): void {
    try {
      this.host.resolved(slot, outcome);
    } catch {
      this.host.resolved(
        slot,
        runner.withoutRefused(outcome, (result) => this.host.refusalOf(result)),
      );
    }
  }

  abort(slot: number, reason: FlowError): void {
    this.running.get(slot)?.fail(reason);
  }
}

function countsOf(tallies: readonly Tally[]): SliceOutcome["counts"] {
  return tallies.flatMap(({ nextWatched, ...counts }, site) => {
    const raised = Object.entries(counts).filter(([, count]) => count !== 0);
    return raised.length > 0 ? [[site, Object.fromEntries(raised)] as const] : [];
  });
}
