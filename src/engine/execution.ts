import { leavesOf } from "../errors/combine.js";
import type { FlowError } from "../errors/flow-error.js";
import type { Behaviour } from "../flow/node.js";
import { resolveNumber } from "../flow/numeric.js";
import type { Plan, Program, Site, StepSite } from "../flow/program.js";
import { crypto } from "../support/digest.js";
import { enter } from "./arrows/enter.js";
import { Root } from "./arrows/root.js";
import { RunScope } from "./arrows/run-scope.js";
import { leaveSingle } from "./arrows/single.js";
import type { Journal } from "./durable/journal.js";
import type { Fiber } from "./fiber.js";
import type { Frame } from "./frame.js";
import { pace } from "./pace.js";
import type { Remote } from "./remote.js";
import { Services } from "./services.js";
import { companionsOf, Station } from "./steps/station.js";
import { isEchoOfAbort } from "./stop.js";
import type { Audience } from "./watch/audience.js";
import type { Monitor } from "./watch/monitor.js";
import type { DispatchedOutcome } from "./watch/observer.js";
import { Stopwatch } from "./watch/stopwatch.js";
import { Tally } from "./watch/tally.js";
import { Tracer } from "./watch/tracer.js";

/** The first flows of a plan are all timed, then ever fewer, down to one in this many. */
const MAX_SAMPLE_GAP = 4096;
const NEVER = 2 ** 30;

/** How the root flow ended. */
export type Outcome = { readonly value: unknown; readonly error?: undefined } | { readonly error: FlowError };

/** Hears how a run goes. Neither is called twice. */
export interface ExecutionListener {
  onResult(outcome: Outcome): void;
  /** Dispatched flows have ended too. `errors` of the execution holds every failure. */
  onEnd(): void;
}

/** One run of a program: what all its flows share. A journal, a remote and a monitor plug in before `begin`. */
export class Execution {
  params: unknown = undefined;
  journal: Journal | undefined = undefined;
  remote: Remote | undefined = undefined;
  monitor: Monitor | undefined = undefined;
  readonly tracer: Tracer | undefined;
  readonly tallies: Tally[];
  /** The failures that the run as a whole must report. */
  readonly errors = new Set<FlowError>();
  root: Root | undefined = undefined;
  scope: RunScope | undefined = undefined;
  /** Held here so that the hot path need not import the arrows, which import it. */
  readonly enter = enter;
  readonly leaveSingle = leaveSingle;
  private unfinishedFrames = 0;
  private madeServices: Services | undefined = undefined;
  private runId: string | undefined = undefined;
  private stations: Map<Behaviour, Station> | undefined = undefined;
  private readonly concurrencies: (number | undefined)[] = [];
  private readonly companions: (readonly StepSite[] | undefined)[] = [];

  constructor(
    readonly program: Program,
    readonly graceMs: number,
    readonly audience: Audience,
    private readonly listener: ExecutionListener,
  ) {
    this.tallies = program.sites.map(() => new Tally());
    this.tracer = audience.wants("onSpanStart") || audience.wants("onSpanEnd") ? new Tracer(audience) : undefined;
  }

  /** Made when a step first asks, since a program may make very many runs that never do. */
  get services(): Services {
    if (this.madeServices) return this.madeServices;
    this.madeServices = new Services(
      () => this.params,
      (entry) => this.audience.log(entry),
      (name) => this.journal?.savedState(name),
    );
    // A context can outlive its run, and must then open nothing.
    if (this.hasEnded) void this.madeServices.close();
    return this.madeServices;
  }

  get hasServices(): boolean {
    return this.madeServices !== undefined;
  }

  private get hasEnded(): boolean {
    return this.root !== undefined && this.unfinishedFrames === 0;
  }

  /** Unique to this run, and the same in each process that resumes it. */
  get id(): string {
    return (this.runId ??= this.journal?.runId ?? crypto().randomUUID());
  }

  /** Works out the numeric options, so that a wrong one is thrown before anything runs. */
  configure(): void {
    for (const site of this.program.sites) {
      const { concurrency } = site.arrow.options;
      if (site.behaviour && !site.plain) this.stationOf(site);
      if (concurrency !== undefined) {
        this.concurrencies[site.id] = resolveNumber("concurrency", concurrency, this.params, site.address);
      }
    }
  }

  begin(plan: Plan, input: unknown): void {
    const end = plan.sites.at(-1)!;
    this.scope = this.program.dispatches ? new RunScope(this, end) : undefined;
    this.root = new Root(this, end);
    this.unfinishedFrames = this.scope ? 2 : 1;
    pace.run(() => {
      this.scope?.begin();
      this.root!.begin(plan, input);
    });
  }

  /** Stops every flow. Does nothing after the end. */
  abort(error: FlowError): void {
    if (this.hasEnded) return;
    this.errors.add(error);
    pace.hold(() => {
      for (const frame of [this.root, this.scope]) if (frame && !frame.hasEnded) frame.fail(error);
    });
  }

  onRootEnd(outcome: Outcome): void {
    this.listener.onResult(outcome);
    this.onScopeEnd(outcome.error);
    this.scope?.seal();
  }

  onScopeEnd(error: FlowError | undefined): void {
    for (const each of leavesOf(error)) this.errors.add(each);
    if (--this.unfinishedFrames === 0) this.listener.onEnd();
  }

  /** Counts a flow that begins at `site`, and decides whether it takes the careful path. */
  welcome(fiber: Fiber, site: Site): void {
    const tally = this.tallies[site.id];
    fiber.careful = ++tally.arrived > tally.nextCareful && this.takesCare(fiber, site, tally);
  }

  private takesCare(fiber: Fiber, site: Site, tally: Tally): boolean {
    if (this.tracer) {
      const parent = fiber.subflow ? fiber.subflow.outerSpan : fiber.frame.owner?.span;
      fiber.span = this.tracer.start("flow", site.plan.address, parent);
    }
    if (this.tracer || this.journal) return true;
    tally.nextCareful = tally.arrived + (this.monitor ? Math.min(tally.arrived >> 3, MAX_SAMPLE_GAP) : NEVER);
    return this.monitor !== undefined;
  }

  get isWatched(): boolean {
    return this.monitor !== undefined || this.tracer !== undefined;
  }

  stopwatch(fiber: Fiber, site: Site, attempt: number, offloaded: boolean): Stopwatch | undefined {
    if (!this.isWatched) return undefined;
    const timing = this.monitor?.loadOf(site).timing;
    // Under a journal every flow is careful, so the sample is drawn here.
    if (this.journal && !this.tracer && timing?.takesNext() === false) return undefined;
    const span = this.tracer?.start("step", site.address, fiber.span, attempt, offloaded);
    return new Stopwatch(timing, this.tracer, span);
  }

  stationOf(site: Site): Station {
    const stations = (this.stations ??= new Map<Behaviour, Station>());
    let station = stations.get(site.behaviour!);
    if (!station) stations.set(site.behaviour!, (station = new Station(this, site as StepSite)));
    return station;
  }

  companionsOf(site: StepSite): readonly StepSite[] {
    return (this.companions[site.id] ??= companionsOf(site, this.journal !== undefined));
  }

  concurrencyOf(site: Site): number | undefined {
    return this.concurrencies[site.id];
  }

  /** Every frame in which flows are running. */
  *frames(): Generator<Frame> {
    const pending: Frame[] = [this.scope, this.root].filter((frame) => frame !== undefined);
    for (let frame = pending.pop(); frame; frame = pending.pop()) {
      yield frame;
      for (let n = frame.fibers.length - 1; n >= 0; n--)
        if (frame.fibers[n].inner) pending.push(frame.fibers[n].inner!);
    }
  }

  reportFailure(error: FlowError, input: unknown, handled: boolean): void {
    this.journal?.noteFailure({ error, input, handled });
    this.audience.tell("onFailure", { error, input, handled });
  }

  reportDispatched(outcome: DispatchedOutcome): void {
    this.audience.tell("onDispatched", outcome);
  }

  /** For an error that no flow is left to carry, such as one that comes after the grace period. */
  reportLate(error: FlowError): void {
    if (isEchoOfAbort(error)) return;
    this.audience.log({ level: "error", node: error.node ?? this.program.root.address, message: error.message });
  }
}
