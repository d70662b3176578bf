import fc from "fast-check";
import { Processor, runCycles } from "millrace/graph";
import * as library from "millrace/graph";
import { expect, test } from "vitest";
import { seeded } from "../files/support.js";
import { Hops, Senders } from "./fixtures/processors.js";
import { contentsOf, smallGraphs } from "./samples.js";

const makers = fc.constantFrom<() => any>(
  () => library.pageRank({ iterations: 4 }),
  () => library.shortestPaths({ source: 0 }),
  library.labelPropagation,
  library.clustering,
  library.strongComponents,
  () => new Hops(),
  () => new Senders(),
);

test("a processor that is stored after a cycle carries on as if it had stayed", () =>
  fc.assert(
    fc.asyncProperty(makers, smallGraphs, async (make, { graph }) => {
      const stayed = await runCycles(make(), graph, { cycles: 1 });
      const stored = Processor.deserialize<any>(stayed.serialize(), stayed.constructor);
      const finish = async (processor: any) => contentsOf(await library.runProcessor(processor, graph));
      expect(await finish(stored)).toEqual(await finish(stayed));
    }),
    seeded(60),
  ));

test("bytes that are changed in any way are refused", () =>
  fc.assert(
    fc.asyncProperty(
      makers,
      smallGraphs,
      fc.nat(),
      fc.nat(40),
      fc.uint8Array(),
      async (make, { graph }, place, cut, put) => {
        const processor = await runCycles(make(), graph, { cycles: 1 });
        const whole = processor.serialize();
        const at = place % (whole.length + 1);
        const damaged = Buffer.concat([whole.subarray(0, at), put, whole.subarray(at + cut)]);
        fc.pre(!damaged.equals(whole));
        expect(() => Processor.deserialize(damaged, processor.constructor)).toThrow(
          expect.objectContaining({ code: "INVALID_BYTES" }),
        );
      },
    ),
    seeded(60),
  ));
