import { Cron } from "croner";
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
  /** The due time of the flow that is not known to have ended, and whether it is known to have started. */
  readonly open?: number;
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
    // It fails only when the service has closed, or its journal has failed, which is reported from there.
    this.run(service, server).catch(() => {});
  }

  stop(): void {
    this.timer?.clear();
  }

  private async run(service: Service<unknown, unknown>, server: Server): Promise<void> {
    const table = server.store.journal.table("service");
    const save = (next: ScheduleState): ScheduleState => {
      table.prepare(KEY, next)();
      return next;
    };
    let state = (table.get(KEY) as ScheduleState | undefined) ?? save({ until: Date.now() });
    while (server.isOpen) {
      if (state.open !== undefined) {
        const id = `scheduled ${new Date(state.open).toISOString()}`;
        try {
          if (!state.hasStarted) await service.start(await this.inputAt(new Date(state.open)), { id });
          state = save({ ...state, hasStarted: true });
          await service.result(id);
          server.say("info", `${id} is done`);
        } catch (thrown) {
          if (!server.isOpen) return;
          // That costs this due time, and no other.
          server.say("error", `${id} ${state.hasStarted ? "has failed" : "did not start"}: ${messageOf(thrown)}`);
        }
        state = save({ until: state.until });
      }
      const due = this.after(state.until);
      if (server.isOpen && Date.now() < due && due < Infinity)
        server.say("info", `next due at ${new Date(due).toISOString()}`);
      while (server.isOpen && Date.now() < due) {
        await new Promise<void>(
          (resolve) => (this.timer = new Timer(Math.min(due - Date.now(), LOOK_AT_CLOCK_MS), resolve)),
        );
      }
      if (server.isOpen) state = save({ until: Math.max(due, Date.now()), open: due });
    }
  }

  private inputAt(dueAt: Date): unknown {
    const { input } = this.options;
    return typeof input === "function" ? (input as (dueAt: Date) => unknown)(dueAt) : input;
  }

  private after(time: number): number {
    return this.cron.nextRun(new Date(time))?.getTime() ?? Infinity;
  }
}
