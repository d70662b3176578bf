import type { AsyncResource } from "node:async_hooks";
import { FlowError } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";
import type { LogEntry, Resource, SavedState } from "../flow/context.js";
import type { Program, Site, StepSite } from "../flow/program.js";
import { leaveSingle } from "./arrows/single.js";
import { NO_NUMBERS, numbersOf, type ArrowNumbers } from "./core/arrow-options.js";
import { isEchoOfAbort } from "./core/cancellation.js";
import type { Fiber } from "./core/fiber.js";
import type { Frame } from "./core/frame.js";
import type { Recorder } from "./core/recorder.js";
import type { Remote } from "./core/remote.js";
import { RunQueue } from "./core/run-queue.js";
import type { Instance, Run, StepRunner } from "./core/run.js";
import { Services } from "./core/services.js";
import { Tally } from "./core/tally.js";
import type { Watcher } from "./core/watcher.js";
import { enterArrow } from "./enter.js";
import type { Limit } from "./steps/limits.js";
import { Nodes, type NodeStores } from "./steps/nodes.js";
import { runnersOf } from "./steps/plain.js";

/** What an execution is part of: a run, a service, or a worker. */
export interface ExecutionHost {
  /** The async context in which all of the user's functions run. */
  readonly context: AsyncResource;
  readonly graceMs: number;
  readonly kind: "run" | "service" | "worker";
  /** On a worker, where all the executions of one run share them. */
  readonly services?: Services;
  readonly fakes?: ReadonlyMap<Resource<unknown>, unknown>;
  params(): unknown;
  frames(): Iterable<Frame>;
  abort(error: FlowError): void;
  log(entry: LogEntry): void;
  onFailure(error: FlowError, input: unknown, handled: boolean): void;
}

/** One run of a program: what all its flows share. A watcher, a journal and workers plug in before `configure`. */
export class Execution implements Run {
  recorder: Recorder | undefined = undefined;
  remote: Remote | undefined = undefined;
  isDraining = false;
  watcher!: Watcher;
  runners!: readonly (StepRunner | undefined)[];
  readonly tallies: Tally[];
  readonly queue: RunQueue;
  readonly graceMs: number;
  readonly isService: boolean;
  readonly leaveSubflow = leaveSingle;
  private madeNodes: Nodes | undefined = undefined;
  private nodeSetup: ConstructorParameters<typeof Nodes> | undefined = undefined;
  private madeServices: Services | undefined;
  private isClosed = false;
  private numbers: ArrowNumbers[] = [];

  constructor(
    readonly program: Program,
    private readonly host: ExecutionHost,
  ) {
    this.tallies = program.sites.map(() => new Tally());
    this.queue = new RunQueue(host.context, this.crash.bind(this), host.kind !== "worker");
    this.graceMs = host.graceMs;
    this.isService = host.kind === "service";
    this.madeServices = host.services;
  }

  /** Works out the numeric options of `sites` from the input, so that a wrong one is thrown before anything runs. */
  configure(instance: Instance, input: () => unknown, stores?: NodeStores, sites = this.program.sites): void {
    this.runners = runnersOf(this.program, this.remote !== undefined);
    this.nodeSetup = [instance, input, stores];
    for (const site of sites) {
      if (!site.behaviour) this.numbers[site.id] = numbersOf(site, input);
      else if (!site.plain) this.nodes.partsOf(site as StepSite);
    }
  }

  /** This and `services` are made when a step first needs them, since a program may make very many runs that do not. */
  get nodes(): Nodes {
    return (this.madeNodes ??= new Nodes(...this.nodeSetup!));
  }

  get services(): Services {
    const { host } = this;
    this.madeServices ??= new Services(
      () => host.params(),
      this.log.bind(this),
      this.savedState.bind(this),
      host.fakes,
    );
    // A context can outlive its run, and must then open nothing.
    if (this.isClosed) void this.madeServices.close();
    return this.madeServices;
  }

  private savedState(name: string): SavedState | undefined {
    const table = this.recorder?.table("resources");
    return (
      table && {
        get: (key) => table.get(`${name}\0${key}`),
        set: (key, value) => table.prepare(`${name}\0${key}`, value)(),
      }
    );
  }

  /** Closes the resources, if any were used, and gives what went wrong with that. */
  close(): Promise<FlowError[]> | undefined {
    this.madeNodes?.close();
    const closing = this.madeServices?.close();
    this.isClosed = true;
    return closing;
  }

  enter(fiber: Fiber, site: Site, value: unknown): void {
    if (site.kind === "step") this.nodes.enter(fiber, site as StepSite, value);
    else enterArrow(fiber, site, value);
  }

  optionsOf(site: Site): ArrowNumbers {
    return this.numbers[site.id] ?? NO_NUMBERS;
  }

  limitsAt(site: Site): readonly Limit[] {
    return this.madeNodes?.limitsAt(site) ?? [];
  }

  noteVerdict(of: Fiber | Frame, hasFailed: boolean): void {
    this.madeNodes?.noteVerdict(of, hasFailed);
  }

  frames(): Iterable<Frame> {
    return this.host.frames();
  }

  abort(error: FlowError): void {
    this.host.abort(error);
  }

  private crash(cause: unknown): void {
    this.abort(new FlowError("STEP_FAILED", messageOf(cause), { node: this.program.root.address, cause }));
  }

  log(entry: LogEntry): void {
    this.host.log(entry);
  }

  reportFailure(error: FlowError, input: unknown, handled: boolean): void {
    this.recorder?.noteFailure(error, input, handled);
    this.host.onFailure(error, input, handled);
  }

  reportLate(error: FlowError): void {
    if (isEchoOfAbort(error)) return;
    this.log({ level: "error", node: error.node ?? this.program.root.address, message: error.message });
  }
}
