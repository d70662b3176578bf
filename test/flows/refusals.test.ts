import { flow, groupBy, node, resource, run, Source, stateful, toArray } from "millrace";
import { describe, expect, it } from "vitest";
import { fail, failureOf, same, upTo } from "./support.js";

const root = flow<any>("root");

class Numbers extends Source<number, number> {
  fingerprint = () => undefined;
  open() {
    const batches = [{ items: [1, 2], cursorAfter: same }];
    return { read: async () => batches.shift(), close() {} };
  }
}

describe("what would silently give a wrong result is refused:", () => {
  it.each([0, 2000])("a promise among the items, after %i others", async (before) => {
    const items = () => [...upTo(before), Promise.resolve(1)];
    const error = await failureOf(run(root.mapJoin(items, node("same", same))));
    expect([error.code, error.message]).toEqual(["BAD_ITEM", expect.stringContaining("an item is a promise")]);
  });

  it("an async function in a source's map", async () => {
    const error = await failureOf(run(root.collect(() => new Numbers().map(async (n) => n), toArray())));
    expect(error.message).toContain("must be synchronous");
  });

  it("a state that cannot be changed in place", async () => {
    const counter = stateful(
      "count",
      () => 0,
      (seen) => seen + 1,
    );
    expect((await failureOf(run(root.step(counter)))).message).toMatch(/^root\/count: the state is 0, .* Wrap it/);
  });

  it("a resource whose functions are given in an object", () => {
    expect(() => resource("db", { open: () => 1 } as never)).toThrow("a function that opens it");
  });

  it("a resource that is first used after its run, and so would never be closed", async () => {
    const { use } = await run(root.step("leak", (_, context) => context));
    const connection = resource(
      "connection",
      () => fail("opened"),
      () => {},
    );
    await expect(use(connection)).rejects.toThrow("was used after its run had ended");
  });

  it("an object as the key of groupBy", async () => {
    const error = await failureOf(
      run(
        root.collect(
          () => [0, 0],
          groupBy((ms) => new Date(ms)),
        ),
      ),
    );
    expect(error.message).toContain("the key of groupBy must return a string");
  });
});
