import { join } from "node:path";
import { expect, it } from "vitest";
import { node, scratch } from "./scratch.js";

const INDEX = JSON.stringify(new URL("../../dist/index.js", import.meta.url));

it.each([
  ["its own class", "export class Quota extends Error {}", "Quota"],
  ["a class that it does not export", "class Quota extends Error {}", "Quota"],
  ["a client's static class", "class Client { static Quota = class extends Error {} }", "Client.Quota"],
  ["its default export", "export default class Quota extends Error {}", "Quota"],
  [
    "a class that it passes on",
    'import * as errors from "./errors.mjs"; export * from "./errors.mjs";',
    "errors.Quota",
  ],
])("retries by %s in a file that is its own module and awaits the run", async (_, declaration, Class) => {
  const main = `import { isMainThread } from "node:worker_threads"; import { flow, run } from ${INDEX};
    ${declaration}
    const call = (given, { attempt }) => {
      if (attempt < 3) throw new ${Class}("over");
      return [attempt, given instanceof ${Class}];
    };
    const retry = { attempts: 3, delayMs: 0, when: (error) => error instanceof ${Class} };
    export const f = flow("f").step("call", call, { offload: true, retry });
    if (isMainThread) console.log(...(await run(f, new ${Class}(), { module: import.meta.url })));`;
  const folder = scratch({ "main.mjs": main, "errors.mjs": "export class Quota extends Error {}" });
  expect(await node([join(folder, "main.mjs")])).toEqual({ failed: false, stdout: "3 true\n", stderr: "" });
});

const ZOD = JSON.stringify(new URL("../../node_modules/zod/index.js", import.meta.url));

it.each([
  [
    "a list of classes",
    "class A extends Error {} const ALL = [A];",
    "throw new A()",
    "ALL.some((A_) => error instanceof A_)",
  ],
  ["Zod's class", `import * as z from ${ZOD};`, "z.string().parse(1)", "error instanceof z.ZodError"],
  [
    "a flag under a symbol",
    'const flag = Symbol.for("sdk"); class A extends Error { [flag] = true }',
    "throw new A()",
    "error[flag] === true",
  ],
])("retries and recovers by %s as it does in place", async (_, declaration, failing, test) => {
  const main = `import { isMainThread } from "node:worker_threads"; import { flow, run } from ${INDEX};
    ${declaration}
    const call = () => { ${failing} };
    const retry = { attempts: 2, delayMs: 0, when: (error) => ${test} };
    export const retried = flow("a").step("call", call, { offload: true, retry }).recover("r", (error) => error.attempts);
    export const recovered = flow("b").step("call", call, { offload: true }).recover("r", ({ cause: error }) => ${test});
    const options = { module: import.meta.url };
    if (isMainThread) console.log(await run(recovered, 0, options), await run(retried, 0, options));`;
  expect((await node([join(scratch({ "main.mjs": main }), "main.mjs")])).stdout).toBe("true 2\n");
});

it("keeps the exported class of an error that only the caller tests", async () => {
  const main = `import { isMainThread } from "node:worker_threads"; import { flow, run } from ${INDEX};
    class Quota extends Error {}
    export { Quota as OverQuota };
    const refuse = () => { throw new Quota(); };
    export const f = flow("f").step("call", () => refuse(), { offload: true });
    if (isMainThread) await run(f, 0, { module: import.meta.url }).catch((e) => console.log(e.cause instanceof Quota));`;
  expect((await node([join(scratch({ "main.mjs": main }), "main.mjs")])).stdout).toBe("true\n");
});
