import fc from "fast-check";
import {
  connect,
  DISCONNECTED,
  EMPTY,
  InputPort,
  OutputPort,
  type PortEvent,
  SequentialScheduler,
  StandardComponent,
} from "millrace/components";
import { describe, expect, it, vi } from "vitest";
import { Inbox, newPool, parts, range, startedPool } from "./support.js";

const { Counter, Gatherer } = await import(parts.href);

class Ends extends StandardComponent {
  in = new InputPort(this);
  out = new OutputPort(this);
  heard: string[] = [];
  override processPortEvent({ type }: PortEvent) {
    this.heard.push(type);
  }
}

describe("ports on one thread", () => {
  it("behave as a bounded queue that either end can close", () => {
    const actions = fc.array(fc.constantFrom("write", "write", "write", "read", "read", "in", "out"), {
      maxLength: 30,
    });
    const property = fc.property(fc.integer({ min: 1, max: 4 }), actions, (capacity, steps) => {
      const ends = new Ends({ scheduler: new SequentialScheduler() });
      connect(ends.out, ends.in, { capacity });
      const model: number[] = [];
      let open = true;
      steps.forEach((step, n) => {
        if (step === "read") return expect(ends.in.read()).toBe(model.shift() ?? (open ? EMPTY : DISCONNECTED));
        if (step !== "write") {
          open = false;
          return ends[step].disconnect();
        }
        const expected = !open ? "disconnected" : model.length === capacity ? "full" : "written";
        if (expected === "written") model.push(n);
        expect(ends.out.write(n)).toBe(expected);
      });
    });
    fc.assert(property, { seed: 1 });
  });

  it("tell each end of changes at the other", async () => {
    const scheduler = new SequentialScheduler();
    const [writer, reader] = [new Ends({ scheduler }), new Ends({ scheduler })];
    expect([writer.out.write(1), reader.in.read(), reader.in.state]).toEqual(["disconnected", DISCONNECTED, "new"]);
    connect(writer.out, reader.in);
    writer.out.write(undefined);
    writer.out.write(2);
    expect(reader.in.read()).toBeUndefined();
    writer.out.disconnect();
    scheduler.start();
    await scheduler.waitUntilFinished();
    expect(writer.heard).toEqual(["connected", "writable"]);
    expect(reader.heard).toEqual(["connected", "readable", "disconnected"]);
  });

  it("refuse a connection that is backwards, doubled or would lose values", () => {
    const [a, b] = [new Ends(), new Ends()];
    expect(() => connect(a.in as any, b.out as any)).toThrow(/must be an output port/);
    expect(() => connect(a.out, b.in, { capacity: 0 })).toThrow(/capacity/);
    connect(a.out, b.in);
    expect(() => connect(a.out, a.in)).toThrow(/already connected/);
    a.out.write(1);
    a.out.disconnect();
    expect(() => connect(a.out, b.in)).toThrow(/still holds values/);
    b.in.read();
    connect(a.out, b.in);
    expect(b.in.state).toBe("connected");
  });
});

describe("ports between threads", () => {
  it.each([
    ["main", "main"],
    ["main", 0],
    [0, "main"],
    [0, 0],
    [0, 1],
  ])("carry every value in order from %s to %s", async (from, to) => {
    const [pool, inbox] = [startedPool(), new Inbox()];
    const output =
      typeof from === "string"
        ? new Counter(1000).out
        : (await pool.spawnOn(from, parts, "Counter", 1000)).output("out");
    const input =
      typeof to === "string" ? new Gatherer(inbox).in : (await pool.spawnOn(to, parts, "Gatherer", inbox)).input("in");
    connect(output, input, { capacity: 7 });
    await vi.waitFor(() => expect(inbox.events).toEqual([range(1000)]), { timeout: 30_000 });
  });

  it("can be sent in an event and connected there", async () => {
    const [pool, inbox] = [startedPool(), new Inbox()];
    (await pool.spawn(parts, "Gatherer", inbox)).enqueueEvent({ connectTo: new Counter(20).out });
    await vi.waitFor(() => expect(inbox.events).toEqual([range(20)]), { timeout: 30_000 });
  });

  it("are full at exactly their capacity, and disconnected when the reader's thread ends", async () => {
    const [pool, writer] = [newPool(), new Ends()];
    connect(writer.out, (await pool.spawn(parts, "Idle")).input("in"), { capacity: 2 });
    expect(() => writer.out.write(() => {})).toThrow(/function/);
    expect(range(3).map((n) => writer.out.write(n))).toEqual(["written", "written", "full"]);
    await pool.terminate(0);
    await vi.waitFor(() => expect(writer.heard).toContain("disconnected"));
    expect(writer.out.write(3)).toBe("disconnected");
  });

  it("give the reader what a writer wrote before its thread died", async () => {
    const [pool, inbox] = [startedPool({ onWorkerExit() {} }), new Inbox()];
    const [writer, reader] = await Promise.all([
      pool.spawn(parts, "Counter", 5, "die"),
      pool.spawn(parts, "Gatherer", inbox),
    ]);
    connect(writer.output("out"), reader.input("in"));
    await vi.waitFor(() => expect(inbox.events).toEqual([range(5)]), { timeout: 30_000 });
  });

  it("report a wrong name, and disconnect the other end", async () => {
    const [pool, writer] = [startedPool(), new Ends()];
    connect(writer.out, (await pool.spawn(parts, "Idle")).input("inn"));
    await expect(pool.waitUntilFinished()).rejects.toThrow("Idle has no input port in a field named 'inn'");
    expect(writer.out.write(1)).toBe("disconnected");
  });
});
