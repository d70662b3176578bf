import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import type { Message } from "../../src/codec/codec.js";
import type { RemoteCall } from "../../src/engine/core/remote.js";
import { compile } from "../../src/flow/compile.js";
import { flow } from "../../src/flow/flow.js";
import type { StepSite } from "../../src/flow/program.js";
import { Balancer } from "../../src/workers/balancer.js";
import { Board } from "../../src/workers/board.js";
import { Executor } from "../../src/workers/executor.js";
import type { Transport } from "../../src/workers/transport.js";

const KINDS = ["sync", "prompt", "later", "throws", "unsendable"] as const;

const program = compile(
  flow<{ kind: string; n: number }>("f").step("s", ({ kind, n }): unknown => {
    if (kind === "throws") throw new Error(`bad ${n}`);
    if (kind === "unsendable") return () => n;
    if (kind === "later") return new Promise((resolve) => setTimeout(resolve, n % 3, n));
    return kind === "prompt" ? Promise.resolve(n) : n;
  }),
);
const steps = program.sites.filter(({ fn }) => fn) as StepSite[];
const origin = { family: "f" };

/** Executors in this thread behind bytes alone, as over a network. Each reply whose number is in `losses` is fatal. */
function lossyTransport(workers: number, withBoard: boolean, losses: number[]): Transport {
  let replies = 0;
  const bytesAlone = ({ bytes }: Message) => ({ bytes, attached: [], transfer: [] });
  return {
    workers,
    mode: "stored",
    batchMs: 1,
    close: async () => {},
    connect(listener) {
      const board = withBoard ? new Board() : undefined;
      const send = (message: Message) =>
        setImmediate(() =>
          losses.includes(replies++) ? listener.lost("vanished") : listener.receive(bytesAlone(message)),
        );
      const executor = new Executor({ program, mode: "stored", params: () => undefined, board, send });
      setImmediate(() => listener.ready());
      return { board, kill() {}, send: (message) => void setImmediate(() => executor.receive(bytesAlone(message))) };
    },
  };
}

it("settles each call exactly once, with its own outcome, through aborts and lost workers", async () => {
  const item = fc.record({ kind: fc.constantFrom(...KINDS), abortAfterMs: fc.option(fc.nat(4), { freq: 2 }) });
  const property = fc.asyncProperty(
    fc.array(item, { minLength: 1, maxLength: 150, size: "max" }),
    fc.integer({ min: 1, max: 3 }),
    fc.boolean(),
    fc.array(fc.nat(20), { maxLength: 2 }),
    async (items, workers, withBoard, losses) => {
      const failures: unknown[] = [];
      const host = { log() {}, fail: (error: unknown) => void failures.push(error) };
      const balancer = new Balancer(lossyTransport(workers, withBoard, losses), host);
      const outcomes: unknown[][] = items.map(() => []);
      const settling = items.map(
        ({ kind, abortAfterMs }, n) =>
          new Promise<void>((done) => {
            const note = (outcome: unknown) => (outcomes[n].push(outcome), done());
            const call: RemoteCall = {
              ...{ steps, value: { kind, n }, attempt: 1, timeoutMs: 0, origin, index: n, reportsStart: false },
              ...{ divisible: false, mayWait: false },
              started() {},
              resolve: note,
              drop: () => note("dropped"),
              reject: (_, error: any) => note(error.code ?? error.message ?? error),
            };
            balancer.submit(call);
            if (abortAfterMs === null) return;
            setTimeout(() => outcomes[n].length === 0 && balancer.abort(call, "aborted"), abortAfterMs);
          }),
      );
      await Promise.all(settling);
      await new Promise((resolve) => setTimeout(resolve, 5));
      await balancer.close();

      expect(failures).toEqual([]);
      items.forEach(({ kind, abortAfterMs }, n) => {
        const own = kind === "throws" ? `bad ${n}` : kind === "unsendable" ? "NOT_SERIALIZABLE" : n;
        expect(abortAfterMs === null ? [[own]] : [[own], ["aborted"]]).toContainEqual(outcomes[n]);
      });
    },
  );
  await fc.assert(property, { seed: 2, numRuns: 80 });
});

/** Submits a call, and gives it with a promise of its result or its error. */
function submit(balancer: Balancer, n: number, fields: Partial<RemoteCall> = {}) {
  let settle!: (outcome: any) => void;
  const outcome = new Promise<any>((resolve) => (settle = resolve));
  const call = {
    ...{ steps, value: { kind: "sync", n }, attempt: 1, timeoutMs: 0, origin, index: n, reportsStart: false },
    ...{ divisible: false, mayWait: false, started() {}, idles() {}, drop() {}, resolve: settle },
    reject: (_: number, error: unknown) => settle(error),
    ...fields,
  };
  balancer.submit(call);
  return { call, outcome };
}

function openBalancer(losses: number[] = []) {
  const balancer = new Balancer(lossyTransport(1, true, losses), { log() {}, fail() {} });
  onTestFinished(() => balancer.close());
  return balancer;
}

it("holds a call back for as long as it may wait", async () => {
  const balancer = openBalancer();
  const held = submit(balancer, 0, { mayWait: true });
  expect(await Promise.race([held.outcome, submit(balancer, 1).outcome])).toBe(1);
  held.call.mayWait = false;
  expect(await held.outcome).toBe(0);
});

it("rejects a divisible call at its worker's first death, however often that happens", async () => {
  const balancer = openBalancer([0, 1, 2, 3, 4]);
  for (let n = 0; n < 5; n++) {
    expect(await submit(balancer, n, { divisible: true }).outcome).toMatchObject({ code: "WORKER_LOST" });
  }
  expect(await submit(balancer, 5, { divisible: true }).outcome).toBe(5);
});

it("rejects only the calls whose origin cannot travel", async () => {
  const balancer = openBalancer();
  const bad = { family: "f", params: { value: { callback() {} } } };
  const good = { family: "f", params: { value: new Date(0) } };
  const calls = [good, bad, bad, good].map((origin, n) => submit(balancer, n, { origin }).outcome);
  const refusal = { code: "NOT_SERIALIZABLE", message: expect.stringContaining("params().callback is a function") };
  expect(await Promise.all(calls)).toMatchObject([0, refusal, refusal, 3]);
});
