import { clearInterval, setInterval, setTimeout } from "node:timers";
import { receiveMessageOnPort } from "node:worker_threads";
import { decodeMessage, encodeMessage, portableError, type Message } from "../../codec/codec.js";
import { errorClassesIn, registerErrorClasses } from "../../codec/error-classes.js";
import { BasicComponent } from "../../components/basic-component.js";
import { defaultScheduler, setThreadScheduler } from "../../components/schedulers/current.js";
import { withImportLock } from "../../components/threads/import-lock.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { Program } from "../../flow/program.js";
import { Board } from "../board.js";
import { Executor } from "../executor.js";
import { findProgram } from "../find-program.js";
import { loadModule, type ModuleExports } from "../module-loader/load-module.js";
import { guardRuns } from "../run-guard.js";
import { BEAT_MS, Heartbeat } from "./heartbeat.js";
import { shareTestedClasses } from "./named-errors.js";
import type { FlowSource, FromThread, OpenRequest, ParamsAnswer, ThreadSetup, ToThread, Traffic } from "./protocol.js";

/** How long a thread with an uncaught error has to close its resources. */
const CLOSE_WITHIN_MS = 2000;

/** Runs offloaded steps on this thread, with an executor for each run. */
export class StepHost extends BasicComponent<ToThread | Traffic> {
  private readonly programs = new Map<string, Program>();
  /** By link. A run has no executor while its flow loads. */
  private readonly runs = new Map<number, { readonly key: string; executor?: Executor }>();
  private readonly heartbeat: Heartbeat;
  private timer: NodeJS.Timeout | undefined;
  private imports = 0;
  private isDying = false;

  constructor(private readonly setup: ThreadSetup) {
    super();
    // The components that steps make then behave as they do in the main thread.
    setThreadScheduler(defaultScheduler);
    this.heartbeat = new Heartbeat(setup.heartbeat);
    this.forwardOutput();
    setup.port.on("message", (event: ToThread | Traffic) => this.processEvent(event));
    process.on("uncaughtException", this.die);
  }

  /** Lets an uncaught error end the thread only once the resources are closed. The coordinator hears nothing meanwhile. */
  private readonly die = (error: unknown): void => {
    // A handler of the module's own keeps the thread alive.
    if (this.isDying || process.listenerCount("uncaughtException") > 1) return;
    this.isDying = true;
    this.heartbeat.suspend();
    const closing = [...this.runs.values()].flatMap(({ executor }) =>
      executor?.usesResources ? executor.close() : [],
    );
    const rethrow = (): never => {
      process.off("uncaughtException", this.die);
      throw error;
    };
    setTimeout(rethrow, CLOSE_WITHIN_MS);
    void Promise.allSettled(closing).then(() => process.nextTick(rethrow));
  };

  override processEvent(event: ToThread | Traffic): void {
    if (this.isDying) return;
    this.beat();
    if ("type" in event) return void (event.type === "open" ? this.open(event) : this.close(event.link));
    // A large message can take seconds to read.
    this.heartbeat.suspend();
    this.runs.get(event[0])?.executor!.receive({ bytes: event[1], attached: event[2], transfer: [] });
    this.beat();
  }

  private async open({ link, flow, board }: OpenRequest): Promise<void> {
    const key = typeof flow === "string" ? flow : flow.key;
    this.runs.set(link, { key });
    this.timer ??= setInterval(() => this.beat(), BEAT_MS);
    try {
      const exportsErrors = typeof flow !== "string" && (await this.load(flow));
      if (this.runs.has(link)) this.runs.set(link, { key, executor: this.executorFor(link, key, board) });
      if (typeof flow !== "string") this.post({ type: "ready", link, exportsErrors });
    } catch (error) {
      this.post({ type: "failed", link, error: encodeError(error) });
    }
  }

  private async close(link: number): Promise<void> {
    const { executor } = this.runs.get(link)!;
    this.runs.delete(link);
    if (executor?.usesResources) this.post({ type: "closing", link });
    const errors = (await executor?.close()) ?? [];
    this.post({ type: "closed", link, errors: errors.map(encodeError) });
    if (this.runs.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private executorFor(link: number, key: string, board: SharedArrayBuffer): Executor {
    const executor: Executor = new Executor({
      program: this.programs.get(key)!,
      mode: "thread",
      board: new Board(board),
      params: this.paramsOnDemand(link),
      send: ({ bytes, attached, transfer }) => {
        if (this.isDying) return;
        this.beat();
        this.setup.port.postMessage([link, bytes, attached, executor.usesResources] satisfies Traffic, transfer);
      },
    });
    return executor;
  }

  /** Resolves to whether the module exports error classes. */
  private async load(source: FlowSource): Promise<boolean> {
    const moduleExports = await this.import(source);
    const program = findProgram(moduleExports, source.file, source.identity);
    await shareTestedClasses(program, source.file);
    this.programs.set(source.key, program);
    const classes = errorClassesIn(moduleExports);
    // A coordinator that has found a class in a function's scope does not know under what name it is exported.
    for (const [, Class] of classes) registerErrorClasses({ [Class.name]: Class, ...moduleExports }, source.file);
    return classes.length > 0;
  }

  /** A module that runs its flow on import would have each worker do the whole job again, however late it begins. */
  private async import({ key, file, identity }: FlowSource): Promise<ModuleExports> {
    let isImporting = true;
    guardRuns(
      file,
      ({ fingerprint }, offloads) => fingerprint === identity.fingerprint || (isImporting && offloads),
      (error) => {
        for (const [link, run] of this.runs) {
          if (run.key === key || !run.executor) this.post({ type: "failed", link, error: encodeError(error) });
        }
      },
    );
    this.imports++;
    this.heartbeat.suspend();
    try {
      return await withImportLock(() => loadModule(file));
    } catch (thrown) {
      const cause = portableError(thrown);
      throw new FlowError("WORKER_FAILED", `A worker could not import ${file}: ${messageOf(thrown)}`, { cause });
    } finally {
      isImporting = false;
      this.imports--;
      this.beat();
    }
  }

  /** A run's input is often its whole data, and few steps ask for it. So the first that does waits while it is sent. */
  private paramsOnDemand(link: number): () => unknown {
    const { paramsPort, paramsSent } = this.setup;
    let known: { value: unknown; refusal: string | undefined } | undefined;
    return () => {
      if (!known) {
        Atomics.store(paramsSent, 0, 0);
        this.post({ type: "wants-params", link });
        Atomics.wait(paramsSent, 0, 0);
        const { message, refusal } = receiveMessageOnPort(paramsPort)!.message as ParamsAnswer;
        if (!message && !refusal) throw new FlowError("CANCELLED", "params() was first called after its run had ended");
        known = { value: message && decodeMessage(message), refusal };
      }
      if (known.refusal) throw new FlowError("NOT_SERIALIZABLE", known.refusal);
      return known.value;
    };
  }

  /** Node holds a worker's output back until the main thread asks for more, and drops it when the worker is ended. */
  private forwardOutput(): void {
    for (const stream of ["stdout", "stderr"] as const) {
      process[stream]._writev = (chunks, done) => {
        const bytes = Buffer.concat(chunks.map(({ chunk, encoding }) => Buffer.from(chunk as string, encoding)));
        this.post({ type: "output", stream, bytes: new Uint8Array(bytes) });
        done();
      };
    }
  }

  private beat(): void {
    if (this.imports === 0 && !this.isDying) this.heartbeat.beat(this.runs.size > 1);
  }

  private post(event: FromThread): void {
    this.setup.port.postMessage(event);
  }
}

function encodeError(error: unknown): Message {
  return encodeMessage(portableError(error));
}
