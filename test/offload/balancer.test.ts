import fc from "fast-check";
import { expect, it } from "vitest";
import type { Message } from "../../src/codec/codec.js";
import type { RemoteCall } from "../../src/engine/remote.js";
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
