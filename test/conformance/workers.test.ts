import { readFileSync } from "node:fs";
import { Graph } from "millrace/graph";
import { describe, expect, it } from "vitest";
import { throwing, timed, untimed } from "./fixtures/workers.js";
import { modes } from "./modes.js";
import { failureOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/workers.ts", import.meta.url);
const plainModule = new URL("./fixtures/processes.js", import.meta.url);
const echoes = (values: unknown[]) => values.map((value) => ({ does: "echo", value }));

describe.each(modes)("$name", (mode) => {
  const trial = () => trialOf(mode, module);

  it("an error keeps its code, cause and a stack that points into the user's file", async () => {
    const { cause } = (await failureOf((await trial()).run(throwing))) as any;
    expect(cause).toMatchObject({ message: "over quota", code: "E_QUOTA", cause: new RangeError("too many") });
    const line = readFileSync(module, "utf8").split("THROWN HERE")[0].split("\n").length;
    expect(cause.stack.split("\n")[1]).toContain(`workers.ts:${line}:`);
  });

  // In a process of its own, since Vitest gives a test a second copy of each class.
  it("an error keeps a class that the module exports", async () => {
    const ending = await (await trialOf(mode, plainModule)).runInProcess("overQuota");
    expect(ending).toMatchObject({ outcome: "STEP_FAILED", classOfCause: "QuotaError" });
  });

  it("the codec's types arrive as they left", async () => {
    const graph = Graph.builder({ directed: true });
    graph.addEdge("a", "b");
    const values = [new Date(1), 2n ** 70n, Buffer.from("a"), new Float32Array([0.5]), undefined, NaN, -0];
    const nested = { map: new Map([[1n, new Set([undefined])]]), missing: undefined };
    const { results } = await (await trial()).run(untimed, { items: echoes([graph.build(), nested, ...values]) });
    expect(results.slice(1)).toStrictEqual([nested, ...values]);
    expect(results[0].vertex("a").successors()[0].id).toBe("b");
  });

  if (!mode.offloads) return;

  describe("an item fails alone", () => {
    async function failureAmongOthers(flow: unknown, does: string) {
      const items = [...echoes(upTo(20)), { does }, ...echoes(upTo(20, 20))];
      const { results, failures } = await (await trial()).run(flow, { items }, { observer: { onLog() {} } });
      expect(results).toEqual(upTo(40));
      expect(failures).toMatchObject([{ input: { does } }]);
      return failures[0].error;
    }

    it("if its result cannot travel, with the node and the path", async () => {
      const error = await failureAmongOthers(untimed, "leak");
      expect(error).toMatchObject({ code: "NOT_SERIALIZABLE", node: "untimed/mapJoin/perform" });
      expect(error.message).toContain("user.callback");
    });

    it("if it keeps making its worker exit", async () => {
      expect(await failureAmongOthers(untimed, "exit")).toMatchObject({ code: "WORKER_LOST" });
    });

    it("if it runs its worker out of memory", async () => {
      const trial = await trialOf(mode, plainModule);
      const { outcome } = await trial.runInProcess("hoarding", { items: upTo(6) }, ["--max-old-space-size=48"]);
      expect(outcome).toMatchObject({
        results: [0, 1, 2, 4, 5],
        failures: [{ input: 3, error: { code: "WORKER_LOST" } }],
      });
    });

    it("if it spins past its timeout", async () => {
      expect(await failureAmongOthers(timed, "spin")).toMatchObject({ code: "TIMEOUT" });
    });
  });
});
