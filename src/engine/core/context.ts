import { performance } from "node:perf_hooks";
import type { Context, Log } from "../../flow/context.js";
import type { Site, StepSite } from "../../flow/program.js";
import type { Instance } from "./run.js";
import { Timer } from "./timer.js";
import type { AttemptWatch } from "./watcher.js";

/** What a function runs on: a fiber or, for an arrow's own functions, a frame. */
export interface ContextHost {
  readonly instance: Instance;
  /** How many calls of `context.idle` it is in. For stats alone, as is the next. */
  idling?: number;
  readonly attemptWatch?: AttemptWatch;
  /** Other flows may take the step's place until `waiting` settles. */
  idlesUntil?(waiting: Promise<unknown>): void;
}

/** Where a context gets its members from, when and if they are asked for. */
export interface ContextOwner {
  /** Names the flows that one arrow of one flow started; an index tells them apart. */
  readonly family: string;
  readonly host: ContextHost;
  signalFor(index: number): AbortSignal;
}

export function stepId(family: string, index: number, site: Site, { labels }: Instance): string {
  return `${family}-${index}-${labels ? labels[site.id] : site.id}`;
}

/**
 * Calls a step so that V8 cannot inline it. A step with a long loop, once inlined into code of V8's middle tier, stays
 * there for thousands of calls, at little more than half its speed.
 */
export function callStep({ fn }: StepSite, value: unknown, context: Context): unknown {
  return Reflect.apply(fn, undefined, [value, context]);
}

/** One is made for every call, so it does no work until a member is read. If the step is inlined, V8 drops it. */
export class StepContext implements Context {
  declare private readonly owner: ContextOwner;
  declare private readonly site: Site;
  declare private readonly index: number;
  declare readonly attempt: number;

  constructor(owner: ContextOwner, site: Site, index: number, attempt: number) {
    this.owner = owner;
    this.site = site;
    this.index = index;
    this.attempt = attempt;
  }

  get signal(): AbortSignal {
    return this.owner.signalFor(this.index);
  }

  get id(): string {
    return stepId(this.owner.family, this.index, this.site, this.owner.host.instance);
  }

  get log(): Log {
    return this.owner.host.instance.run.services.logFor(this.site.address);
  }

  get params(): Context["params"] {
    return this.owner.host.instance.params;
  }

  get use(): Context["use"] {
    return this.owner.host.instance.run.services.use;
  }

  get idle(): Context["idle"] {
    const { host } = this.owner;
    return (thenable, afterMs = 0, advice) => {
      const waiting = Promise.resolve(thenable);
      const timer = afterMs > 0 ? new Timer(afterMs, () => host.idlesUntil?.(waiting)) : undefined;
      if (!timer) host.idlesUntil?.(waiting);
      const { attemptWatch } = host;
      const startMs = attemptWatch ? performance.now() : 0;
      if (host.idling !== undefined) host.idling++;
      const end = (): void => {
        timer?.clear();
        attemptWatch?.idled(performance.now() - startMs, advice);
        if (host.idling !== undefined) host.idling--;
      };
      waiting.then(end, end);
      return waiting;
    };
  }

  [Symbol.for("nodejs.util.inspect.custom")](): object {
    return { node: this.site.address, id: this.id, attempt: this.attempt };
  }
}
