import { AsyncResource } from "node:async_hooks";
import { decodeMessage, type Message } from "../../codec/codec.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { Awaitable } from "../../support/thenable.js";
import { Board, NO_SLOT } from "../board.js";
import { MessageWriter } from "../message-writer.js";
import type { Link, LinkListener } from "../transport.js";
import type { FlowSource, LinkEvent, ParamsAnswer, Traffic } from "./protocol.js";
import type { StepThread, ThreadUser } from "./step-thread.js";

/** What the links of one run share. */
export interface ThreadRun {
  readonly flow: FlowSource;
  readonly workers: number;
  /** Gives the run's input, in a box because that may itself be a thenable. */
  readonly params: () => Awaitable<{ readonly value: unknown }>;
  /** Set after trouble on a shared thread that the run may have caused. On threads of its own, the cause is certain. */
  isIsolated: boolean;
  /** How many of its threads have ended under it. */
  losses: number;
  /** Whether errors of the classes that the module exports can be rebuilt in this thread. */
  readonly knowsErrorClasses: boolean;
  learnErrorClasses(): Promise<void>;
  fail(error: unknown): void;
}

/** After so many losses a run is isolated, even if they were the fault of others, so that it gets to finish. */
const MAX_SHARED_LOSSES = 3;

let nextId = 0;

/** One run's line to one thread. */
export class ThreadLink implements Link, ThreadUser {
  readonly board: Board;
  /** Resolves, with what went wrong, once the run need not wait for the thread to close its resources. */
  readonly closed: Promise<readonly unknown[]>;
  private readonly id = nextId++;
  /** The thread's messages arrive outside any run's async context. */
  private readonly context = new AsyncResource("millrace.link");
  /** `"leaving"` until the thread has heard, and then `"closing"` its resources. */
  private state: "starting" | "ready" | "leaving" | "closing" | "ended";
  private readonly unsent: Message[] = [];
  private readonly knewErrorClasses: boolean;
  private usesResources = false;
  private mustClose = false;
  private owesParams = false;
  private stopWaiting!: (errors: readonly unknown[]) => void;

  constructor(
    private readonly run: ThreadRun,
    readonly thread: StepThread,
    private readonly listener: LinkListener,
  ) {
    const { flow } = run;
    const isLoaded = thread.flows.has(flow.key);
    this.closed = new Promise((resolve) => (this.stopWaiting = resolve));
    this.board = thread.spareBoards.pop() ?? new Board();
    this.state = isLoaded ? "ready" : "starting";
    this.knewErrorClasses = isLoaded || run.knowsErrorClasses;
    thread.users.set(this.id, this);
    thread.post({ type: "open", link: this.id, board: this.board.memory, flow: isLoaded ? flow.key : flow });
    if (isLoaded) listener.ready();
  }

  get isShared(): boolean {
    return this.thread.blocker !== this && this.thread.isSharedBy(this);
  }

  get sharedLagMs(): number {
    return this.thread.heartbeat.sharedLagMs;
  }

  get isLeaving(): boolean {
    return this.state !== "starting" && this.state !== "ready";
  }

  get isClosing(): boolean {
    return this.state === "closing";
  }

  get hasWork(): boolean {
    return this.isLeaving ? this.mustClose : this.listener.hasCalls;
  }

  get isRunning(): boolean {
    return this.state !== "starting" && this.board.running !== NO_SLOT;
  }

  get mayBeRunning(): boolean {
    return this.isClosing || this.listener.hasBegunCalls;
  }

  send(message: Message): void {
    if (this.state === "starting") this.unsent.push(message);
    else if (this.state === "ready") this.thread.post([this.id, message.bytes, message.attached], message.transfer);
  }

  kill(): void {
    this.state = "ended";
    void this.thread.end("was stuck in a step of another run", undefined, this);
  }

  /** Has the thread abort the run's calls and close its resources. Only if there are any does the run wait for that. */
  close(): void {
    if (this.isLeaving) return;
    this.listener.withdrawAll();
    this.mustClose = this.state === "ready" && (this.usesResources || this.listener.hasBegunCalls);
    this.thread.hasStragglers ||= this.listener.hasStragglers || this.listener.hasBegunCalls;
    this.state = "leaving";
    this.answerParams({});
    this.thread.post({ type: "close", link: this.id });
    if (!this.mustClose) this.stopWaiting([]);
    this.thread.usersChanged();
  }

  move(isolate: boolean): void {
    const hadLeft = this.isLeaving;
    this.run.isIsolated ||= isolate;
    this.close();
    // The resources are closed when the thread is free again.
    if (this.thread.isBlocked) this.stopWaiting([]);
    if (!hadLeft) this.context.runInAsyncScope(() => this.listener.recall());
  }

  offerCalls(): boolean {
    if (this.isLeaving || !this.hasWork || this.mayBeRunning || this.run.workers === 1) return false;
    this.context.runInAsyncScope(() => this.listener.sendAgain());
    return true;
  }

  receive([, bytes, attached, usesResources]: Traffic): void {
    this.usesResources = usesResources!;
    this.context.runInAsyncScope(() => this.listener.receive({ bytes, attached, transfer: [] }));
  }

  hear(event: LinkEvent): void {
    this.context.runInAsyncScope(() => {
      if (event.type === "ready") void this.begin(event.exportsErrors);
      else if (event.type === "wants-params") void this.sendParams();
      else if (event.type === "closing") this.state = "closing";
      else if (event.type === "closed") this.end(event.errors.map(decodeMessage));
      else if (event.type === "failed") this.fail(decodeMessage(event.error));
    });
  }

  lost(how: string, cause: unknown, blame: "own" | "unknown" | "other"): void {
    const { state, run, listener } = this;
    const failure = (when: string): FlowError => new FlowError("WORKER_FAILED", `A worker ${how} ${when}`, { cause });
    const diedClosing = state === "closing" && blame === "own";
    const wasOpen = !this.isLeaving;
    run.isIsolated ||= (blame !== "other" && this.mayBeRunning) || ++run.losses >= MAX_SHARED_LOSSES;
    this.state = "ended";
    this.stopWaiting(diedClosing ? [failure("while it closed its resources")] : []);
    this.context.runInAsyncScope(() => {
      if (wasOpen && this.thread.flows.size === 0) run.fail(failure(`while it imported ${run.flow.file}`));
      else if (wasOpen) listener.lost(how, cause, blame === "own");
    });
  }

  private async begin(exportsErrors: boolean): Promise<void> {
    if (exportsErrors) await this.run.learnErrorClasses();
    this.thread.flows.add(this.run.flow.key);
    if (this.state !== "starting") return;
    this.state = "ready";
    this.listener.ready();
    // An error in a call that was encoded meanwhile has lost its class.
    const unsent = this.unsent.splice(0);
    if (exportsErrors && !this.knewErrorClasses) this.listener.sendAgain();
    for (const message of unsent) this.send(message);
  }

  /** A module that has failed to load stays failed on its thread, so the thread is not kept. */
  private fail(error: unknown): void {
    this.thread.hasStragglers = true;
    if (!this.isLeaving) this.run.fail(error);
    this.move(false);
  }

  private async sendParams(): Promise<void> {
    this.owesParams = true;
    if (this.isLeaving) return this.answerParams({});
    try {
      const { value } = await this.run.params();
      const draft = new MessageWriter("thread");
      this.answerParams({ message: draft.pack(draft.writer.write(value, "params()")) });
    } catch (refusal) {
      this.answerParams({ refusal: messageOf(refusal) });
    }
  }

  private answerParams(answer: ParamsAnswer): void {
    if (this.owesParams) this.thread.answerParams(answer);
    this.owesParams = false;
  }

  private end(errors: readonly unknown[]): void {
    const { thread } = this;
    this.state = "ended";
    thread.hasStragglers ||= errors.length > 0;
    // A straggler would write to the board of the next run.
    if (!this.listener.hasStragglers && !this.listener.hasBegunCalls) thread.spareBoards.push(this.board);
    thread.users.delete(this.id);
    thread.usersChanged();
    this.stopWaiting(errors);
  }
}
