import { Cron } from "croner";
import type { Table } from "../../engine/core/recorder.js";
import { Timer } from "../../engine/core/timer.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf, preview } from "../../errors/message.js";
import type { Server } from "./server.js";
import type { ServeOptions, Service } from "./types.js";

/** Timers do not follow the wall clock when that is set. */
const LOOK_AT_CLOCK_MS = 1000;
const KEY = "schedule";

interface ScheduleState {
  /** Every due time up to this has been seen to. It never goes back, though the clock may. */
  readonly until: number;
  /** The due time of the latest flow, and whether that is known to have started. */
  readonly latest?: number;
  readonly hasStarted?: boolean;
}

/** Starts a service's flow at each due time: never two at once, and one for all those that were missed. */
export class Schedule {
  private readonly cron: Cron;
  private timer: Timer | undefined = undefined;

  /** Throws `INVALID_OPTION`. */
  constructor(private readonly options: ServeOptions) {
    const { every, timezone } = options;
    try {
      this.cron = new Cron(every!, { timezone });
      if (this.after(Date.now()) === Infinity) throw new Error("it is never due");
    } catch (cause) {
      const given = `every: ${preview(every)}${timezone === undefined ? "" : ` with timezone: ${preview(timezone)}`}`;
      throw new FlowError("INVALID_OPTION", `${given} is no schedule (${messageOf(cause)}). One is "0 3 * * *"`, {
        cause,
      });
    }
  }

  begin(service: Service<unknown, unknown>, server: Server): void {
    this.run(service, server, server.store.journal.table("service")).catch((cause) => {
      if (server.isOpen)
        server.abort(
          cause instanceof FlowError
            ? cause
            : new FlowError("INVALID_INPUT", `the schedule's input: ${messageOf(cause)}`, { cause }),
        );
    });
  }

  stop(): void {
    this.timer?.clear();
  }

  private async run(service: Service<unknown, unknown>, server: Server, table: Table): Promise<void> {
    const { input } = this.options;
    const save = (next: ScheduleState): ScheduleState => (table.prepare(KEY, next)(), next);
    let state = (table.get(KEY) as ScheduleState | undefined) ?? save({ until: Date.now() });
    while (server.isOpen) {
      if (state.latest !== undefined) {
        const dueAt = new Date(state.latest);
        const id = `scheduled ${dueAt.toISOString()}`;
        if (!state.hasStarted) {
          await service.start(typeof input === "function" ? (input as (dueAt: Date) => unknown)(dueAt) : input, { id });
          state = save({ ...state, hasStarted: true });
        }
        // Its failure is its own, and is listed with it.
        await service.result(id).catch(() => {});
      }
      const due = this.after(state.until);
      while (server.isOpen && Date.now() < due) {
        await new Promise<void>(
          (resolve) => (this.timer = new Timer(Math.min(due - Date.now(), LOOK_AT_CLOCK_MS), resolve)),
        );
      }
      if (server.isOpen) state = save({ until: Math.max(due, Date.now()), latest: due });
    }
  }

  /** In the hour that a change of the clocks repeats, the library can give a time that has passed. */
  private after(time: number): number {
    for (let from = time; ; from += 60_000) {
      const next = this.cron.nextRun(new Date(from))?.getTime() ?? Infinity;
      if (next > time) return next;
    }
  }
}
