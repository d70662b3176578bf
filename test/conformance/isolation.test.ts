import { start } from "millrace";
import { beforeEach, describe, expect, it } from "vitest";
import { current, everything, observer, strays, watch } from "./fixtures/callbacks.js";
import { modes } from "./modes.js";
import { upTo } from "./trial.js";

const module = new URL("./fixtures/callbacks.js", import.meta.url);
const resultOf = (tag: unknown) => [tag, 3, 3, 3, 2, 3, 3, 2];

/** What these throw is only logged, or the code is asked again in another way. */
const HARMLESS = /^observer\.|^error\.|\.(collect|layout)$/;

function revoked() {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}

watch();
beforeEach(() => void (strays.length = 0));

describe.each(modes)("runs that overlap $name", (mode) => {
  async function attempt(tag: unknown, throwsAt?: string, thrown?: unknown) {
    const options = { ...(await mode.options(module)), keepThreads: true, graceMs: 100, observer };
    const calls = new Set<string>();

    const handle = current.run({ tag, calls, throwsAt, thrown }, () => start<any, any>(everything, { tag }, options));
    const ending = handle.done.then(
      (result) => ({ result, error: undefined }),
      (error) => ({ result: undefined, error }),
    );
    const hung = new Promise((resolve) => setTimeout(resolve, 25_000, { result: "a hang" }).unref());
    return { calls, throwsAt, ...(await Promise.race([ending, hung as typeof ending])) };
  }

  it("call all user code in the async context that each was started in", async () => {
    const first = await attempt("first");
    const runs = await Promise.all(upTo(8).map((tag) => attempt(tag)));
    expect(runs.map(({ result, error }) => error ?? result)).toEqual(upTo(8).map(resultOf));
    expect(strays).toEqual([]);
    expect(first.calls.size).toBeGreaterThan(60);
  });

  it.each([
    ["an error", () => new Error("thrown on purpose")],
    ["a value that cannot even be looked at", revoked],
  ])("fail alone, wherever their code throws %s", async (_, make) => {
    const { calls } = await attempt("first");
    const faulty = Promise.all([...calls].map((name) => attempt(name, name, make())));
    const others = await Promise.all(upTo(3).map((tag) => attempt(tag)));
    const unexpected = (await faulty).filter(({ calls, throwsAt, result, error }) => {
      if (!error) return result[0] !== throwsAt || (calls.has(throwsAt) && !HARMLESS.test(throwsAt));
      return (
        error.name !== "FlowError" ||
        (make !== revoked && throwsAt !== "recover.when" && !error.message.includes("thrown on purpose"))
      );
    });
    expect(unexpected.map(({ throwsAt, result, error }) => `${throwsAt}: ${error ?? result}`)).toEqual([]);
    expect([...others, await attempt(3)].map(({ result, error }) => error ?? result)).toEqual(upTo(4).map(resultOf));
  });
});
