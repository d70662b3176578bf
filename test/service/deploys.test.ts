import fc from "fast-check";
import { flow } from "millrace";
import { describe, expect, it } from "vitest";
import { gate, HOUR, reaches, site, stopClock, until } from "./support.js";

/** Small letters are steps, which add themselves to the value, and capitals are waits. */
function flowOf(names: string, calls: Record<string, string> = {}) {
  let built = flow<any>("f");
  for (const name of names) {
    built =
      name === name.toUpperCase()
        ? built.waitFor(name, { as: name })
        : built.step(name, (value) => ((calls[value.id] = (calls[value.id] ?? "") + name), { ...value, [name]: 1 }));
  }
  return built;
}

const pathOf = (result: any) => Object.keys(result).slice(1).join("");

describe("a waiting flow", () => {
  it.each([
    ["adds steps ahead of it", "aWxbcy", "aWxbcy"],
    ["adds a step just before its wait", "axWbc", "axWbc"],
    ["adds a step behind it", "xaWbc", "aWbc"],
    ["removes a step", "aWc", "aWc"],
    ["reorders steps", "aWcb", "aWcb"],
  ])("goes on after a deploy that %s", async (_, edited, path) => {
    const { deploy } = site();
    const first = await deploy(flowOf("aWbc"));
    await first.start({ id: "A" }, { id: "A" });
    await reaches(first, "A", "waiting");
    const service = await deploy(flowOf(edited));
    await service.signal("A", "W");
    expect(pathOf(await service.result("A"))).toBe(path);
  });

  it.each([
    ["ab", "is at f/W, which is gone"],
    ["Wab", "has yet to run f/W, which now lies behind"],
    ["baW", "has yet to run f/b, which now lies behind"],
  ])("is set aside by %s, keeps its signals, and goes on when its node is back", async (edited, problem) => {
    const { deploy } = site();
    let service = await deploy(flowOf("aWb"));
    await service.start({ id: "A" }, { id: "A" });
    await reaches(service, "A", "waiting");
    service = await deploy(flowOf(edited));
    expect(await service.list({ state: "stranded" })).toMatchObject([
      { id: "A", problem: expect.stringContaining(problem) },
    ]);
    await service.signal("A", "W");
    service = await deploy(flowOf("aWbc"));
    expect(pathOf(await service.result("A"))).toBe("aWbc");
  });

  it("keeps its deadline", async () => {
    const { deploy } = site();
    const setClock = stopClock(0);
    const first = await deploy(flowOf("a").sleep("nap", HOUR));
    await first.start({ id: "A" }, { id: "A" });
    await reaches(first, "A", "sleeping");
    const service = await deploy(flowOf("ax").sleep("nap", 9 * HOUR));
    setClock(HOUR);
    expect(pathOf(await service.result("A"))).toBe("ax");
  });
});

it("a flow that was in a step goes on after a deploy", async () => {
  const { deploy } = site();
  const [held, stop] = [gate(), new AbortController()];
  const first = await deploy(flowOf("a").step("b", held.step), { signal: stop.signal, graceMs: 0 });
  await first.start({ id: "A" }, { id: "A" });
  await until(() => held.entered.length > 0);
  stop.abort();
  expect(pathOf(await (await deploy(flowOf("xabc"))).result("A"))).toBe("abc");
});

it("no series of edits makes a flow skip or repeat a step, and none ahead of it strands it", async () => {
  const version = fc.shuffledSubarray([..."abcdVW"], { minLength: 4 }).map((names) => names.join(""));
  const edit = fc.record({ names: version, keepsStart: fc.boolean(), moves: fc.boolean() });
  const property = fc.asyncProperty(version, fc.array(edit, { minLength: 1, maxLength: 4 }), async (first, edits) => {
    const { deploy } = site();
    const calls: Record<string, string> = {};
    let service = await deploy(flowOf(first, calls));
    const rest = () => until(async () => (await service.list()).find(({ state }) => !/queued|running/.test(state)));
    await service.start({ id: "A" }, { id: "A" });
    // The model: what the flow has finished, what lay ahead of it when it last moved, and the signals that it has not taken.
    let [done, ahead, placedIn] = ["", first, first];
    const signals = new Set<string>();
    const advance = () => {
      while (ahead && (/[a-z]/.test(ahead[0]) || signals.delete(ahead[0])))
        [done, ahead] = [done + ahead[0], ahead.slice(1)];
    };
    const others = (names: string, taken: string) => [...names].filter((name) => !taken.includes(name)).join("");
    // An edit can put one wait before another that the flow has begun, and it is then at both.
    const begun = new Set<string>();
    const wakeIn = (names: string) => {
      const next = done ? names.indexOf(done.at(-1)!) + 1 : 0;
      expect(others(names.slice(next), done), "nothing is repeated").toBe(names.slice(next));
      expect(others(names.slice(0, next), ahead), "nothing is skipped").toBe(names.slice(0, next));
      [ahead, placedIn] = [names.slice(next), names];
      advance();
      begun.add(ahead[0]);
    };
    wakeIn(first);
    for (const { names: drawn, keepsStart, moves } of edits) {
      const wasStranded = (await rest()).state === "stranded";
      if (!ahead) break;
      const start = placedIn.slice(0, Math.max(...[...begun].map((name) => placedIn.indexOf(name))) + 1);
      const names = keepsStart ? start + others(drawn, start + done) : drawn;
      service = await deploy(flowOf(names, calls));
      const isStranded = (await rest()).state === "stranded";
      if (keepsStart) expect(isStranded).toBe(false);
      if (isStranded) continue;
      if (wasStranded) wakeIn(names);
      if (!moves || !ahead) continue;
      await service.signal("A", ahead[0]);
      signals.add(ahead[0]);
      wakeIn(names);
      expect((await rest()).waits[0]?.signal).toBe(ahead[0]);
    }
    await rest();
    expect(calls.A ?? "").toBe(done.replace(/[A-Z]/g, ""));
    if (!ahead) expect(pathOf(await service.result("A"))).toBe(done);
    await service.close();
  });
  await fc.assert(property, { seed: 15, numRuns: Number(process.env.MILLRACE_DEPLOYS ?? 40), endOnFailure: true });
});
