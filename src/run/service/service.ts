import { encodeOrRefuse } from "../../durable/journal/header.js";
import { outcomeIn, statusOf, summaryOf } from "../../durable/journal/flow-status.js";
import {
  ENDED_STATES,
  FLOW_STATES,
  unknownFlow,
  type FlowPage,
  type FlowRow,
} from "../../durable/sqlite/flow-table.js";
import { validate } from "../../engine/arrows/input.js";
import type { Outcome } from "../../engine/arrows/root.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { asFlowError, FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { checkRules, TEXT, wholeNumber } from "../../errors/option-rules.js";
import type { Program } from "../../flow/program.js";
import { crypto } from "../../support/digest.js";
import { isThenable } from "../../support/thenable.js";
import { cancellation } from "../lifecycle.js";
import { Server } from "./server.js";
import type { FlowStatus, FlowSummary, ServeOptions, Service } from "./types.js";

const MAX_ID_LENGTH = 512;
const MAX_UNTAKEN_SIGNALS = 1000;
const PAGE_RULES = {
  state: [`one of ${FLOW_STATES.join(", ")}`, (state: unknown) => FLOW_STATES.includes(state as FlowRow["state"])],
  after: TEXT,
  limit: wholeNumber(0),
} as const;

interface Waiter {
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: FlowError) => void;
}

/** What users hold of a {@link Server}. The documentation of its methods is that of {@link Service}. */
export class ServiceHandle implements Service<unknown, unknown> {
  readonly closed: Promise<void>;
  readonly #server: Server;
  readonly #program: Program;
  readonly #waiters = new Map<string, Waiter[]>();
  readonly #signalNames = new Set<string>();

  static async open(program: Program, options: ServeOptions): Promise<ServiceHandle> {
    const { signal, every } = options;
    const schedule = every === undefined ? undefined : new (await import("./schedule.js")).Schedule(options);
    const { schema } = program.root.definition;
    // Otherwise a wrong input would show only at the first due time.
    if (schedule && schema && typeof options.input !== "function")
      await validate(schema, options.input, program.root.address);
    const server = new Server(program, options);
    const handle = new ServiceHandle(server, program);
    const onAbort = (): void => server.abort(cancellation(signal!.reason));
    await server.open();
    signal?.addEventListener("abort", onAbort);
    if (signal?.aborted) onAbort();
    else schedule?.begin(handle, server);
    void server.closed
      .catch((error: FlowError) => server.run.reportLate(error))
      .then(() => {
        signal?.removeEventListener("abort", onAbort);
        schedule?.stop();
        for (const { reject } of [...handle.#waiters.values()].flat()) reject(handle.#closedError());
      });
    return handle;
  }

  private constructor(server: Server, program: Program) {
    this.#server = server;
    this.#program = program;
    this.closed = server.closed;
    server.onFlowEnded = (id, { error, outcome }) => {
      // As in a run, a failure that nobody asks for is logged.
      if (error && !this.#waiters.has(id)) server.say("error", `the flow ${preview(id)} has failed: ${error.message}`);
      this.#settle(id, error ? { error } : outcome!);
    };
  }

  async start(input: unknown, options: { readonly id?: string } = {}): Promise<{ id: string; started: boolean }> {
    const { root } = this.#program;
    const { id = newId() } = options;
    checkRules("start()", { ...options, id: undefined }, { id: TEXT });
    checkId(id);
    try {
      const checking = root.definition.schema && validate(root.definition.schema, input, root.address);
      if (checking) input = (isThenable(checking) ? await checking : checking).input;
    } catch (cause) {
      throw asFlowError(cause, "INVALID_INPUT");
    }
    const bytes = encodeOrRefuse(input, "input", root.address);
    let started = false;
    await this.#change((server) => {
      const added = server.store.add(id, bytes, server.hasRoomInMemory);
      if (added?.record) server.add(added.record);
      else if (added) server.noteDue(0);
      started = added !== undefined;
    });
    return { id, started };
  }

  async signal(id: string, name: string, value?: unknown): Promise<void> {
    const row = this.#find(id, "take a signal", (state) => !ENDED_STATES.includes(state));
    const { journal, flows } = this.#server.store;
    const isKnown = (): boolean => this.#signalNames.has(name) || this.#read(({ store }) => store.hasWaitFor(name));
    if (typeof name !== "string" || !isKnown()) {
      throw new FlowError("INVALID_INPUT", `${this.#program.root.address} has no waitFor named ${preview(name)}`);
    }
    this.#signalNames.add(name);
    if (this.#read(() => flows.countSignals(row.serial, name)) >= MAX_UNTAKEN_SIGNALS) {
      throw new FlowError(
        "LIMIT_EXCEEDED",
        `the flow ${preview(id)} has ${MAX_UNTAKEN_SIGNALS} signals named ${preview(name)} that it has not taken`,
      );
    }
    const bytes = encodeOrRefuse(value, "signal");
    await this.#change((server) => {
      flows.addSignal(row.serial, journal.nextId++, name, Date.now(), bytes);
      if (row.state === "running") return server.inMemory.get(id)?.hear(name);
      if (!summaryOf(row).waits.some(({ signal }) => signal === name)) return;
      server.store.enqueue(row);
      server.noteDue(0);
    });
  }

  async result(id: string): Promise<unknown> {
    const isRunning = this.#server.isOpen && this.#server.inMemory.get(id)?.isDetached === false;
    const row = isRunning ? undefined : this.#find(id);
    if (!row || !ENDED_STATES.includes(row.state)) {
      const waiters = this.#waiters.get(id) ?? [];
      this.#waiters.set(id, waiters);
      return new Promise((resolve, reject) => waiters.push({ resolve, reject }));
    }
    await this.#confirm();
    if (row.state === "done") return outcomeIn(row);
    throw row.state === "failed" ? (outcomeIn(row) as FlowError) : cancelled(id);
  }

  async get(id: string): Promise<FlowStatus | undefined> {
    checkId(id);
    const row = this.#read(({ store }) => store.reviewOne(id));
    await this.#confirm();
    return row && statusOf(row);
  }

  async list(page: FlowPage = {}): Promise<FlowSummary[]> {
    checkRules("list()", page, PAGE_RULES);
    await this.#server.reviewed;
    if (page.after !== undefined) this.#find(page.after);
    const rows = this.#read(({ store }) => store.flows.list(page));
    await this.#confirm();
    return rows.map(summaryOf);
  }

  async cancel(id: string): Promise<void> {
    const row = this.#find(id, "be cancelled", (state) => state !== "done");
    if (row.state === "cancelled") return this.#confirm();
    await this.#change((server) => {
      const flow = row.state === "running" ? server.inMemory.get(id) : undefined;
      server.store.cancel(row, flow?.record);
      if (flow) server.detach(flow, cancelled(id));
      this.#settle(id, { error: cancelled(id) });
    });
  }

  async retry(id: string): Promise<void> {
    const row = this.#find(id, "be retried", (state) => state === "failed");
    await this.#change((server) => {
      server.store.retry(row);
      server.noteDue(0);
    });
  }

  stats(): RunStats {
    return this.#server.stats();
  }

  close(): Promise<void> {
    this.#server.close();
    return this.closed;
  }

  #find(id: string, action = "", allows: (state: FlowRow["state"]) => boolean = () => true): FlowRow {
    checkId(id);
    const row = this.#read(({ store }) => store.flows.byId(id));
    if (!row) throw unknownFlow(id);
    if (!allows(row.state))
      throw new FlowError("WRONG_STATE", `the flow ${preview(id)} cannot ${action}, since it is ${row.state}`);
    return row;
  }

  /** Uses the journal. No flow moves meanwhile, so what this reads holds until the next `#change` or `await`. */
  #read<Result>(use: (server: Server) => Result): Result {
    const server = this.#server;
    const done = server.isOpen && server.store.journal.guard(() => ({ result: use(server) }));
    if (!done) throw this.#closedError();
    return done.result;
  }

  /** Changes the journal, and then lets flows move, in the service's own async context. Resolves once that is on disk. */
  #change(change: (server: Server) => void): Promise<void> {
    const server = this.#server;
    if (!server.isOpen) throw this.#closedError();
    server.run.queue.runNow(() => {
      server.store.journal.guard(() => change(server));
      server.pump();
    });
    return this.#confirm();
  }

  /** Rejects unless everything so far has reached the disk. */
  #confirm(): Promise<void> {
    const { journal } = this.#server.store;
    return new Promise((resolve, reject) =>
      journal.afterCommit(() => (journal.isIntact ? resolve() : reject(this.#closedError()))),
    );
  }

  #closedError(): FlowError {
    return this.#server.errors[0] ?? new FlowError("CANCELLED", "the service has been closed");
  }

  /** Answers those who wait for a flow now, after the commit. By then its id may be that of a retry, or of another flow. */
  #settle(id: string, outcome: Outcome): void {
    const { journal } = this.#server.store;
    const waiters = this.#waiters.get(id);
    if (!waiters) return;
    this.#waiters.delete(id);
    journal.afterCommit(() => {
      for (const { resolve, reject } of waiters) {
        if (!journal.isIntact) reject(this.#closedError());
        else if (outcome.error) reject(outcome.error);
        else resolve(outcome.value);
      }
    });
  }
}

/** A UUID of version 7. Those of one commit lie together in the index, where random ones would each rewrite a page. */
function newId(): string {
  const time = Date.now().toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${crypto().randomUUID().slice(15)}`;
}

/** Half of a surrogate pair would be stored as another character, and SQLite's tools cut text at a NUL. */
function checkId(id: unknown): void {
  if (typeof id === "string" && id !== "" && id.length <= MAX_ID_LENGTH && id.isWellFormed() && !id.includes("\0"))
    return;
  throw new FlowError(
    "INVALID_INPUT",
    `a flow's id must be text of 1 to ${MAX_ID_LENGTH} characters, with no NUL, but is ${preview(id)}`,
  );
}

function cancelled(id: string): FlowError {
  return new FlowError("CANCELLED", `the flow ${preview(id)} was cancelled`);
}
