import { clearTimeout, setTimeout } from "node:timers";
import { MessageChannel } from "node:worker_threads";
import { packMessage, type Message } from "../../codec/codec.js";
import { BasicComponent } from "../../components/basic-component.js";
import type { Component } from "../../components/component.js";
import { defaultScheduler } from "../../components/schedulers/current.js";
import { EncodedEvent } from "../../components/threads/payload.js";
import type { WorkerExit } from "../../components/threads/pool-worker.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { Board } from "../board.js";
import { MessageWriter } from "../message-writer.js";
import type { FlowIdentity } from "../find-program.js";
import { ownFile } from "../../support/own-file.js";
import type { Link, LinkListener } from "../transport.js";
import type { Awaitable } from "../../support/thenable.js";
import { knowsErrorClasses } from "./error-classes.js";
import type { Lease, Tenant, ThreadDepot } from "./thread-pool.js";
import type { FromThread, ParamsAnswer, ThreadSetup, ToThread } from "./protocol.js";

/** How long a worker may take to hear that the run has ended. Closing its resources then has no limit. */
const HEAR_CLOSE_MS = { usually: 3000, ifBlocked: 250 };

/** What the links of one run share. */
export interface ThreadRun {
  readonly depot: ThreadDepot;
  readonly file: string;
  readonly flow: FlowIdentity;
  /** Gives the run's input, in a box because that may itself be a thenable. */
  readonly params: () => Awaitable<{ readonly value: unknown }>;
  /** Settles when errors of the classes that the module exports can be rebuilt in this thread. */
  learnErrorClasses(): Promise<void>;
  fail(error: unknown): void;
}

/** What a worker writes to. It lives until that thread collects its garbage, so it lets go of the run when that ends. */
class Inbox extends BasicComponent<FromThread> {
  constructor(public link: ThreadLink | undefined) {
    super({ scheduler: defaultScheduler });
  }

  override processEvent(event: FromThread): void {
    if (event.type === "output") process[event.stream].write(event.bytes);
    else this.link?.hear(event);
  }
}

/** The coordinator's end of one worker thread, from its start to its death. */
export class ThreadLink implements Link, Tenant {
  readonly board: Board;
  private state: "starting" | "unwanted" | "ready" | "closing" | "ended" = "starting";
  private readonly inbox: Inbox = new Inbox(this);
  private readonly thread: Lease;
  private host: Component<ToThread> | undefined;
  private readonly unsent: Message[] = [];
  private readonly paramsChannel = new MessageChannel();
  private readonly paramsSent = new Int32Array(new SharedArrayBuffer(4));
  private errorClassesKnown: Promise<void> | undefined;
  private closeTimer: NodeJS.Timeout | undefined;
  private onEnd: ((errors: readonly unknown[]) => void) | undefined;

  constructor(
    private readonly shared: ThreadRun,
    private readonly listener: LinkListener,
  ) {
    this.thread = shared.depot.take(this);
    this.board = this.thread.board;
    this.spawn().catch((error) => this.failToStart(error));
  }

  send(message: Message): void {
    if (this.state === "starting") this.unsent.push(message);
    else this.host?.enqueueEvent(new EncodedEvent(message));
  }

  kill(): void {
    this.end();
  }

  /** Resolves, with what went wrong, once the worker has closed its resources or cannot. */
  close(): Promise<readonly unknown[]> {
    return new Promise((resolve) => {
      this.onEnd = resolve;
      // Runs that are shorter than a thread's start would each start one in vain. It has had no call, so nobody waits.
      if (this.state === "starting" && this.shared.depot.keepsThreads) {
        this.state = "unwanted";
        return resolve([]);
      }
      if (this.state !== "ready") return this.end();
      this.state = "closing";
      this.host!.enqueueEvent({ type: "close" });
      const patience = this.board.seemsBlocked(this.listener.slotsUsed)
        ? HEAR_CLOSE_MS.ifBlocked
        : HEAR_CLOSE_MS.usually;
      this.closeTimer = setTimeout(() => this.end(), patience);
    });
  }

  exited({ reason, exitCode, error }: WorkerExit): void {
    this.inbox.processAllEvents();
    const { state } = this;
    const { cause } = error;
    const how = {
      "out-of-memory": "ran out of memory",
      error: `crashed on an uncaught error (${messageOf(cause)})`,
      exit: `exited with code ${exitCode}`,
      terminated: "was terminated",
    }[reason];
    const failure = (when: string): FlowError => new FlowError("WORKER_FAILED", `A worker ${how} ${when}`, { cause });
    this.end(state === "closing" ? [failure("while it closed its resources")] : []);
    if (state === "starting" && this.thread.isNew) this.shared.fail(failure(`while it imported ${this.shared.file}`));
    else if (state === "starting" || state === "ready") this.listener.lost(how, cause);
  }

  poolFailed(cause: unknown): void {
    this.shared.fail(new FlowError("WORKER_FAILED", `A worker failed: ${messageOf(cause)}`, { cause }));
  }

  hear(event: Exclude<FromThread, { type: "output" }>): void {
    switch (event.type) {
      case "encoded":
        return this.listener.receive(event.message);
      case "wants-params":
        return void this.sendParams();
      case "ready":
        if (event.exportsErrors) this.errorClassesKnown = this.shared.learnErrorClasses();
        return;
      case "failed":
        this.end();
        return this.shared.fail(event.error);
      case "closing":
        return clearTimeout(this.closeTimer);
      case "closed":
        return this.end(event.errors, event.errors.length === 0 && this.listener.isVacant);
    }
  }

  private async spawn(): Promise<void> {
    const { depot, file, flow } = this.shared;
    const { paramsSent, paramsChannel, board } = this;
    const setup: ThreadSetup = {
      coordinator: this.inbox,
      file,
      flow,
      board: board.memory,
      paramsPort: paramsChannel.port2,
      paramsSent,
    };
    const knewErrorClasses = knowsErrorClasses(file);
    const host = await depot.pool.spawnOn<ToThread>(
      this.thread.slot,
      ownFile("steps.worker.js"),
      "openStepHost",
      setup,
    );
    this.inbox.processAllEvents();
    await this.errorClassesKnown;
    if (this.state === "unwanted") return this.end([], true);
    if (this.state !== "starting") return;
    this.state = "ready";
    this.host = host;
    this.listener.ready();
    // An error in a call that was encoded meanwhile has lost its class.
    if (!knewErrorClasses && this.errorClassesKnown && knowsErrorClasses(file)) this.listener.sendAgain();
    for (const message of this.unsent.splice(0)) this.send(message);
  }

  private failToStart(error: unknown): void {
    if (this.state === "unwanted") return this.end();
    // If the thread died, `exited` can say more.
    if (this.state !== "starting" || (error as { code?: string }).code === "WORKER_LOST") return;
    this.end();
    const message = `A worker did not start: ${messageOf(error)}`;
    this.shared.fail(error instanceof FlowError ? error : new FlowError("WORKER_FAILED", message, { cause: error }));
  }

  private async sendParams(): Promise<void> {
    let answer: ParamsAnswer;
    try {
      const { value } = await this.shared.params();
      const draft = new MessageWriter("thread");
      answer = { message: packMessage(draft.writer.write(value, "params()"), draft) };
    } catch (refusal) {
      answer = { refusal: messageOf(refusal) };
    }
    this.paramsChannel.port1.postMessage(answer, answer.message?.transfer);
    this.endWaitForParams();
  }

  private endWaitForParams(): void {
    Atomics.store(this.paramsSent, 0, 1);
    Atomics.notify(this.paramsSent, 0);
  }

  private end(errors: readonly unknown[] = [], isClean = false): void {
    if (this.state !== "ended") this.shared.depot.giveBack(this.thread, isClean);
    this.state = "ended";
    // The host refers to the inbox, and no collector sees a cycle that spans two threads.
    this.host = this.inbox.link = undefined;
    clearTimeout(this.closeTimer);
    this.paramsChannel.port1.close();
    // A timer that a step has left may still ask, and would block a kept thread for good.
    this.endWaitForParams();
    this.onEnd?.(errors);
  }
}
