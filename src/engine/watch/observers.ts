import { format } from "node:util";
import type { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { LogEntry } from "../../flow/context.js";
import { withoutCredentials } from "../../support/secrets.js";
import type { Observer, Span } from "./observer.js";

type Hook = keyof Observer;

/** All the observers of a run. None of them can break it. */
export class Observers {
  private readonly reported = new Set<Hook>();

  constructor(private readonly observers: readonly Observer[]) {}

  wants(hook: Hook): boolean {
    return this.observers.length > 0 && this.observers.some((observer) => observer[hook] !== undefined);
  }

  tell<Name extends Exclude<Hook, "onEnd" | "withSpan">>(
    hook: Name,
    news: Parameters<NonNullable<Observer[Name]>>[0],
  ): void {
    for (const observer of this.observers) {
      try {
        const pending: unknown = (observer[hook] as ((news: unknown) => unknown) | undefined)?.(news);
        if (pending instanceof Promise) pending.catch((thrown) => this.complain(hook, thrown));
      } catch (thrown) {
        this.complain(hook, thrown);
      }
    }
  }

  log(entry: LogEntry): void {
    if (this.wants("onLog")) this.tell("onLog", entry);
    else if (entry.level !== "debug") writeToStderr(entry);
  }

  /** Calls a step's function inside each observer's `withSpan`. It is called once, whatever they do. */
  callWithin(span: Span, fn: () => unknown): unknown {
    let outcome: { readonly result: unknown } | { readonly thrown: unknown } | undefined;
    const enter = (depth: number): void => {
      if (outcome) return;
      try {
        if (depth === this.observers.length) outcome = { result: fn() };
        else this.observers[depth].withSpan?.(span, () => enter(depth + 1));
      } catch (thrown) {
        if (depth === this.observers.length) outcome = { thrown };
        else this.complain("withSpan", thrown);
      }
      enter(depth + 1);
    };
    enter(0);
    if ("thrown" in outcome!) throw outcome.thrown;
    return outcome!.result;
  }

  async end(error: FlowError | undefined): Promise<void> {
    for (const observer of this.observers) {
      try {
        await observer.onEnd?.(error);
      } catch (thrown) {
        this.complain("onEnd", thrown);
      }
    }
  }

  /** Once for each hook, since it may be called millions of times. */
  private complain(hook: Hook, thrown: unknown): void {
    if (this.reported.has(hook)) return;
    this.reported.add(hook);
    writeToStderr({ level: "error", node: "observer", message: `${hook} threw: ${messageOf(thrown)}` });
  }
}

function writeToStderr({ level, node, message, data }: LogEntry): void {
  const line = `${level === "info" ? "" : `${level} `}[${node}] ${message}`;
  process.stderr.write(`${withoutCredentials(data === undefined ? line : format("%s %O", line, data))}\n`);
}
