import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { Context, Log, LogEntry, LogLevel, Resource, SavedState } from "../../flow/context.js";

/** The parts of `context` that belong to a whole run, in one thread. */
export class Services {
  private opened: Map<Resource<unknown>, Promise<unknown>> | undefined;
  /** In the order in which they finished opening, which puts a resource after those that it uses. */
  private readonly open: [Resource<unknown>, unknown][] = [];
  private closed = false;
  private logs: Map<string, Log> | undefined;
  private owners: Map<string, Resource<unknown>> | undefined;
  readonly use: Context["use"] = this.openOnce.bind(this);

  constructor(
    /** For resources. A service has no one input, and gives `undefined`. */
    private readonly params: () => unknown,
    readonly write: (entry: LogEntry) => void,
    /** Left out on a worker. */
    private readonly savedState?: (name: string) => SavedState | undefined,
    /** What tests put in the place of resources. */
    private readonly fakes?: ReadonlyMap<Resource<unknown>, unknown>,
  ) {}

  get usesResources(): boolean {
    return this.opened !== undefined;
  }

  private openOnce<Value>(resource: Resource<Value>): Promise<Value> {
    if (this.fakes?.has(resource)) return Promise.resolve(this.fakes.get(resource) as Value);
    const opened = (this.opened ??= new Map<Resource<unknown>, Promise<unknown>>());
    let opening = opened.get(resource);
    if (!opening) {
      opening = this.openOne(resource);
      opened.set(resource, opening);
      // Forgotten if it fails, so that a retry opens it again.
      opening.catch(() => opened.delete(resource));
    }
    return opening as Promise<Value>;
  }

  logFor(node: string): Log {
    let log = (this.logs ??= new Map<string, Log>()).get(node);
    if (!log) {
      const at = (level: LogLevel) => (message: string, data?: unknown) =>
        this.write({ level, node, message: messageOf(message), ...(data !== undefined && { data }) });
      log = Object.assign(at("info"), { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") });
      this.logs.set(node, log);
    }
    return log;
  }

  /** Closes what is open, last first, and returns what went wrong. One that is still opening is closed when it opens. */
  async close(): Promise<FlowError[]> {
    this.closed = true;
    const errors: FlowError[] = [];
    for (const [resource, value] of this.open.splice(0).reverse()) {
      try {
        await resource.close(value);
      } catch (cause) {
        const message = `resource "${resource.name}" did not close: ${messageOf(cause)}`;
        errors.push(new FlowError("STEP_FAILED", message, { cause }));
      }
    }
    return errors;
  }

  private saved(name: string, resource: Resource<unknown>): SavedState | undefined {
    if (!this.savedState) {
      throw new FlowError(
        "INVALID_FLOW",
        `the state "${name}" stays with the run, so a step that uses it cannot be offloaded`,
      );
    }
    const state = this.savedState(name);
    if (!state) return undefined;
    if (((this.owners ??= new Map<string, Resource<unknown>>()).get(name) ?? resource) !== resource) {
      throw new FlowError("INVALID_FLOW", `two resources save "${name}" in the journal. Give each a name of its own`);
    }
    this.owners.set(name, resource);
    return state;
  }

  private async openOne(resource: Resource<unknown>): Promise<unknown> {
    if (!this.closed) {
      const value = await resource.open({
        params: this.params as Context["params"],
        use: this.use,
        saved: (name) => this.saved(name, resource),
      });
      if (!this.closed) {
        this.open.push([resource, value]);
        return value;
      }
      await resource.close(value);
    }
    throw new FlowError("CANCELLED", `resource "${resource.name}" was used after its run had ended`);
  }
}
