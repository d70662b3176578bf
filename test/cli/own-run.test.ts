import { expect, test } from "vitest";
import { millrace, scratch } from "./support.js";

const HEAD = `import { flow, run, start, stream } from "millrace";
  const make = () => flow("job").step("work", () => console.log("worked"));
  const job = make();`;

test.each([
  ["run", "f.ts", "export default job;\nawait run(job);"],
  ["check", "f.mjs", "await run(job).catch(() => console.log('caught'));\nexport default job"],
  ["graph", "f.ts", "start(\n  job,\n  1,\n);\nexport { job as default };"],
  ["run", "f.mjs", "for await (const each of stream(job, [1]));"],
])("%s refuses %s before any step, if it has: %s", async (command, name, rest) => {
  const { code, stdout, stderr } = await millrace(scratch({ [name]: `${HEAD}\n${rest}` }), command, name);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toContain(`${name} runs a flow when it is imported`);
});

test("a run that the text does not show is not made a second time", async () => {
  const files = { "f.mjs": `${HEAD} await run(make()); export default make();` };
  expect(await millrace(scratch(files), "run", "f.mjs")).toMatchObject({ code: 2, stdout: "worked\n" });
});

test("a file may run another flow for its settings, also in workers, and a step may run one", async () => {
  const text = `import { flow, run } from "millrace";
    const settings = flow("settings").step("read", () => 21);
    const base = await run(settings);
    const job = flow("job").step("add", async () => base + (await run(settings)), { offload: true });
    // Or from a program: run(job)
    export default job;`;
  expect(await millrace(scratch({ "f.ts": text }), "run", "f.ts")).toMatchObject({ code: 0, stdout: "42\n" });
});
