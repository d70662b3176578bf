import { describe, expect, it, vi } from "vitest";
import { Inbox, parts, range, sharedCells, startedPool } from "./support.js";

const SENDERS = 3;
const task = (name: string, ...args: unknown[]) => ({ module: parts, export: name, args });

async function auditorOn(home: string, cells: Int32Array) {
  if (home === "a worker") return startedPool({ threads: 1 }).spawn(parts, "Auditor", cells);
  const { Auditor } = await import(parts.href);
  return new Auditor(cells);
}

async function expectCleanAudit(auditor: any, cells: Int32Array, events: number) {
  const verdict = () => ({ overlaps: cells[1], events: cells[2], outOfOrder: cells[3], state: auditor.executionState });
  const clean = { overlaps: 0, events, outOfOrder: 0, state: "stopped" };
  await vi.waitFor(() => expect(verdict()).toEqual(clean), { timeout: 40_000, interval: 5 });
  expect(auditor.requiresExecution()).toBe(false);
}

describe.each(["a worker", "the main thread"])("a component on %s, with several threads sending", (home) => {
  it("never overlaps itself, and gets every event once and in each sender's order", async () => {
    const [cells, gate, count] = [sharedCells(12), sharedCells(2), 10_000];
    const auditor = await auditorOn(home, cells);
    const pool = startedPool({ threads: SENDERS });
    const floods = range(SENDERS).map((sender) => pool.run(task("flood", auditor, sender, count, gate, SENDERS)));
    await vi.waitUntil(() => Atomics.load(gate, 0) === SENDERS, { timeout: 30_000, interval: 1 });
    for (const n of range(count)) auditor.enqueueEvent(n * 8 + SENDERS);
    await Promise.all(floods);
    await expectCleanAudit(auditor, cells, (SENDERS + 1) * count);
  });

  it("loses no wake-up when events come just as it stops", async () => {
    const [cells, count] = [sharedCells(12), 1000];
    const auditor = await auditorOn(home, cells);
    const pool = startedPool({ threads: SENDERS });
    await Promise.all(range(SENDERS).map((sender) => pool.run(task("sendInLockstep", auditor, sender, count, cells))));
    await expectCleanAudit(auditor, cells, SENDERS * count);
  });
});

describe("from any thread", () => {
  it("events are delivered in the order of the calls", async () => {
    const [inbox, turn, count] = [new Inbox(), sharedCells(1), 1500];
    const pool = startedPool({ threads: SENDERS });
    await Promise.all(
      range(SENDERS).map((sender) => pool.run(task("sendInTurn", inbox, sender, SENDERS, count, turn))),
    );
    await vi.waitFor(() => expect(inbox.events).toEqual(range(count)), { timeout: 30_000 });
  });

  it("only one caller wins a change of state", async () => {
    const [target, cells, gate, count] = [new Inbox(), sharedCells(1), sharedCells(2), 30_000];
    const pool = startedPool({ threads: SENDERS });
    await Promise.all(range(SENDERS).map(() => pool.run(task("countUnderState", target, cells, count, gate, SENDERS))));
    expect(cells[0]).toBe(SENDERS * count);
  });

  it("a sender killed in mid-flood leaves the receiver working", async () => {
    const [inbox, gate] = [new Inbox(), sharedCells(2)];
    const pool = startedPool({ threads: 1 });
    const lost = expect(pool.run(task("floodForever", inbox, gate))).rejects.toMatchObject({ code: "WORKER_LOST" });
    await vi.waitUntil(() => inbox.events.length > 500, { timeout: 30_000, interval: 1 });
    await pool.terminate(0);
    await lost;
    inbox.enqueueEvent("last");
    await vi.waitFor(() => expect(inbox.events.at(-1)).toBe("last"), { timeout: 30_000 });
  });
});
