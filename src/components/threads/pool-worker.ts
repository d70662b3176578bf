import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { type ResourceLimits, SHARE_ENV, type Transferable, Worker } from "node:worker_threads";
import { importErrorClasses } from "../../codec/error-classes.js";
import { messageOf } from "../../errors/message.js";
import { ComponentError } from "../component-error.js";
import { isNodeAtLeast } from "../../support/node-version.js";
import { ownFile } from "../../support/own-file.js";
import { newImportLock, stopImports } from "./import-lock.js";
import { addChild, type Link, loseThread, type Packet, receive } from "./network.js";
import { transfersOf, unpack } from "./payload.js";
import type { Command, Failure, Question, Reply, Request, WorkerSetup } from "./protocol.js";
import { noteSend, unwatch, watch } from "./quiescence.js";

/** How a worker ended. */
export interface WorkerExit {
  /** The worker's place in the pool, from 0. */
  readonly slot: number;
  /** `"exit"` is a call of `process.exit`, `"error"` an uncaught one, and `"terminated"` is `pool.terminate`. */
  readonly reason: "exit" | "out-of-memory" | "error" | "terminated";
  readonly exitCode: number;
  /** Has the code `WORKER_LOST`, and as its `cause` what was uncaught. */
  readonly error: ComponentError;
}

export interface WorkerOwner {
  readonly resourceLimits: ResourceLimits | undefined;
  readonly isBackground: boolean;
  onFailure(error: unknown): void;
  /** `told` is true if the loss has been reported to a caller and no component went with it. */
  onExit(worker: PoolWorker, exit: WorkerExit, told: boolean): void;
}

interface Pending {
  readonly question: Question;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/**
 * Node gives a worker whose heap is full 16 MB more in which to end. If the young objects that survive need more than
 * that, as they can with Node 24's larger default, V8 aborts the whole process.
 */
const YOUNG_GENERATION_MB = 48;
/** How long a worker that is to be ended may go on importing. Older versions of Node can end it at any point. */
const IMPORT_PATIENCE_MS = isNodeAtLeast(24, 14) ? 2000 : 0;

/** One worker thread, as its pool sees it. It keeps the process alive only while it owes an answer. */
export class PoolWorker implements Link {
  /** Components spawned here, or being spawned. */
  components = 0;
  /** Its last answer to the question `"progress"`. */
  progress = -1;
  /** Packets sent to it, other than those that only ask for its progress. */
  sent = 0;
  readonly ended: Promise<void>;
  private readonly worker: Worker;
  private readonly name: string;
  private readonly pending = new Map<number, Pending>();
  private readonly importLock = newImportLock();
  private nextId = 0;
  private ending: { reason: WorkerExit["reason"]; cause?: unknown } | undefined;
  private readonly errorModules = new Set<string>();
  /** Keeps failures in order behind a reply that waits for error classes. */
  private classesKnown: Promise<void> = Promise.resolve();

  constructor(
    readonly slot: number,
    setup: Omit<WorkerSetup, "importLock">,
    private readonly owner: WorkerOwner,
  ) {
    const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB, ...owner.resourceLimits };
    // By default a worker has no arguments and a snapshot of the environment, so a module that takes its settings from
    // either would silently compute with other ones. The script differs, so that no module takes itself for the main one.
    const script = ownFile("pool.worker.js");
    const argv = [script, ...process.argv.slice(2)];
    // Node refuses to start a worker from a file if the program was given by `--input-type`, but not from a data URL.
    const program = encodeURIComponent(`import ${JSON.stringify(pathToFileURL(script).href)}`);
    this.worker = new Worker(new URL(`data:text/javascript,${program}`), {
      workerData: { ...setup, importLock: this.importLock } satisfies WorkerSetup,
      resourceLimits,
      argv,
      env: SHARE_ENV,
    });
    this.name = addChild(this.worker.threadId, this);
    this.worker.on("message", (packet: Packet | undefined) => this.hear(packet));
    this.worker.on("error", (cause: NodeJS.ErrnoException | undefined) => {
      this.ending ??= { reason: cause?.code === "ERR_WORKER_OUT_OF_MEMORY" ? "out-of-memory" : "error", cause };
    });
    this.ended = new Promise<number>((resolve) => this.worker.once("exit", resolve)).then((code) => this.bury(code));
    this.worker.unref();
    if (!owner.isBackground) watch(this);
  }

  postMessage(packet: Packet, transfer?: readonly Transferable[]): void {
    this.worker.postMessage(packet, transfer);
    this.sent++;
    noteSend();
  }

  command(command: Command["command"]): void {
    this.postMessage({ kind: "command", command } as Command);
  }

  ask(question: Question): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const request: Request = { kind: "request", id: this.nextId++, question };
      if (question.ask === "progress") this.worker.postMessage(request);
      else this.postMessage(request, "call" in question ? transfersOf(question.call.args) : undefined);
      this.pending.set(request.id, { question, resolve, reject });
      this.worker.ref();
    });
  }

  async terminate(): Promise<void> {
    this.ending ??= { reason: "terminated" };
    unwatch(this);
    this.worker.ref();
    const deadline = performance.now() + IMPORT_PATIENCE_MS;
    // A worker that has died has no id.
    while (!stopImports(this.importLock) && this.worker.threadId >= 0 && performance.now() < deadline) await sleep(2);
    void this.worker.terminate();
    return this.ended;
  }

  private hear(packet: Packet | undefined): void {
    if (packet?.kind === "reply") void this.settle(packet as Reply);
    else if (packet?.kind === "failure") this.report(packet as Failure);
    else receive(packet);
  }

  private report({ payload }: Failure): void {
    void this.classesKnown.then(() => this.owner.onFailure(unpack(payload)));
  }

  private async settle({ id, failed, payload, errorsFrom }: Reply): Promise<void> {
    const pending = this.pending.get(id);
    if (!pending) return;
    this.pending.delete(id);
    if (this.pending.size === 0 && !this.ending) this.worker.unref();
    if (errorsFrom !== undefined && !this.errorModules.has(errorsFrom)) {
      this.errorModules.add(errorsFrom);
      this.classesKnown = this.classesKnown.then(() => importErrorClasses(errorsFrom));
    }
    await this.classesKnown;
    try {
      if (failed) pending.reject(unpack(payload));
      else pending.resolve(unpack(payload));
    } catch (error) {
      pending.reject(error);
    }
  }

  private bury(exitCode: number): void {
    const { reason, cause } = this.ending ?? { reason: "exit" };
    const how = {
      exit: `exited with code ${exitCode}`,
      error: `died of an uncaught error: ${messageOf(cause)}`,
      "out-of-memory": "ran out of memory",
      terminated: "was terminated",
    }[reason];
    const error = new ComponentError("WORKER_LOST", `Worker ${this.slot} ${how}`, cause === undefined ? {} : { cause });
    const pending = [...this.pending.values()];
    const spawning = pending.filter(({ question }) => question.ask === "spawn").length;
    const told = this.components === spawning && pending.some(({ question }) => "call" in question);
    this.pending.clear();
    loseThread(this.name);
    unwatch(this);
    for (const request of pending) request.reject(error);
    this.owner.onExit(this, { slot: this.slot, reason, exitCode, error }, told);
  }
}
