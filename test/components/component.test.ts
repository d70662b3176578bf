import { setTimeout as sleep } from "node:timers/promises";
import { BasicComponent, defaultScheduler, SequentialScheduler, type Task, withScheduler } from "millrace/components";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { Inbox, range, runProgram } from "./support.js";

function manualScheduler() {
  const tasks: Task[] = [];
  return { tasks, schedule: (task: Task) => void tasks.push(task) };
}

describe("a component", () => {
  it("is scheduled by an event if and only if it is stopped", () => {
    const scheduler = manualScheduler();
    const inbox = new Inbox({ scheduler });
    expect(inbox.executionState).toBe("stopped");
    inbox.enqueueEvent(1);
    inbox.enqueueEvent(2);
    expect([inbox.executionState, scheduler.tasks.length, inbox.events]).toEqual(["scheduled", 1, []]);
    scheduler.tasks.pop()!();
    expect([inbox.executionState, inbox.events]).toEqual(["stopped", [1, 2]]);
    expect(inbox.compareAndChangeExecutionState("scheduled", "running")).toBe(false);
    expect(inbox.compareAndChangeExecutionState("stopped", "running")).toBe(true);
    inbox.enqueueEvent(3);
    expect(scheduler.tasks).toEqual([]);
  });

  it("processes events, runs, and goes again while it requires execution", async () => {
    const log: unknown[] = [];
    class Twice extends BasicComponent {
      override processEvent = (event: unknown) => void log.push(event);
      override run = () => void log.push(this.executionState);
      override requiresExecution = () => log.length < 3;
    }
    new Twice().enqueueEvent("event");
    await defaultScheduler.waitUntilFinished();
    expect(log).toEqual(["event", "running", "running"]);
  });

  it("is running until an async run settles, and sees new events only when it asks", async () => {
    const seen: unknown[] = [];
    class Waiter extends Inbox {
      override async run() {
        this.enqueueEvent("late");
        await sleep(2);
        seen.push(this.executionState, [...this.events]);
        this.processAllEvents();
      }
    }
    const waiter = new Waiter();
    waiter.enqueueEvent("first");
    await defaultScheduler.waitUntilFinished();
    expect([seen, waiter.events]).toEqual([
      ["running", ["first"]],
      ["first", "late"],
    ]);
  });

  it("fails on an event with no handler, and still gets those behind it", async () => {
    const [errors, sums]: unknown[][] = [[], []];
    const scheduler = new SequentialScheduler({ onError: (error) => errors.push(error) });
    const adder = new BasicComponent<{ type: "add"; n: number } | { type: "other" }>({ scheduler });
    adder.on("add", ({ n }) => sums.push(n));
    adder.enqueueEvent({ type: "other" });
    adder.enqueueEvent({ type: "add", n: 2 });
    scheduler.start();
    await scheduler.waitUntilFinished();
    expect([errors, sums]).toMatchObject([[{ code: "UNHANDLED_EVENT" }], [2]]);
  });

  it("takes its own scheduler, else the enclosing one, else the default", () => {
    const [own, outer, inner] = range(3).map(manualScheduler);
    withScheduler(outer, () => {
      expect(new Inbox({ scheduler: own }).scheduler).toBe(own);
      expect(withScheduler(inner, () => new Inbox()).scheduler).toBe(inner);
      expect(() => withScheduler(inner, () => JSON.parse("{"))).toThrow(SyntaxError);
      expect(new Inbox().scheduler).toBe(outer);
    });
    expect(new Inbox().scheduler).toBe(defaultScheduler);
  });
});

describe("the default scheduler", () => {
  it.each([
    ["synchronous", () => {}],
    ["asynchronous", async () => {}],
  ])("lets timers fire during endless %s work", async (_, run) => {
    let fired = false;
    class Restless extends BasicComponent {
      override run = run;
      override processEvent() {
        if (!fired) this.enqueueEvent("again");
      }
    }
    setTimeout(() => (fired = true), 10);
    new Restless().enqueueEvent("go");
    await defaultScheduler.waitUntilFinished();
    expect(fired).toBe(true);
  });

  it("passes a million messages on a flat stack, under fake timers", async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    let last = 0;
    class Counter extends BasicComponent<number> {
      override processEvent(n: number) {
        if ((last = n) < 1e6) this.enqueueEvent(n + 1);
      }
    }
    new Counter().enqueueEvent(1);
    await defaultScheduler.waitUntilFinished();
    expect(last).toBe(1e6);
  });

  it("throws an error as uncaught, and keeps serving others", async () => {
    const stdout = await runProgram(`
      process.on("uncaughtException", (error) => console.log(error.code));
      new lib.BasicComponent().enqueueEvent("unknown");
      new lib.BasicComponent().on("hi", () => console.log("served")).enqueueEvent({ type: "hi" });`);
    expect(stdout).toBe("served\nUNHANDLED_EVENT\n");
  });
});
