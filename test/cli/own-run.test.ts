import { expect, test } from "vitest";
import { millrace, scratch } from "./support.js";

const HEAD = `import { flow, run, start, stream } from "millrace"; import { readFile } from "node:fs/promises";
  const make = () => flow("job").step("work", () => console.log("worked"));
  const job = make();`;

test.each([
  ["run", "f.ts", "export default job;\nawait run(job);"],
  ["check", "f.mjs", "await run(job).catch(() => console.log('caught'));\nexport default job"],
  ["graph", "f.ts", "start(\n  job,\n  1,\n);\nexport { job as default };"],
  [
    "run",
    "f.ts",
    "async function main() { await readFile('f.ts'); await run(job); }\nawait main();\nexport default job;",
  ],
  ["run", "f.ts", "await run(job);\nexport default /* the flow */ (job as typeof job);"],
  ["run", "f.mjs", "const go = run; await go(job); export default job;"],
  ["run", "f.mjs", "for await (const each of stream(job, [1]));"],
])("%s refuses %s before any step, if it has: %s", async (command, name, rest) => {
  const { code, stdout, stderr } = await millrace(scratch({ [name]: `${HEAD}\n${rest}` }), command, name);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toContain(`${name} runs a flow when it is imported`);
});

test("a run that cannot be known for the file's own in time is not made a second time", async () => {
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

test.each(["f.ts", "f.mjs"])(
  "a run that %s starts later, from an un-awaited main(), is not made as well",
  async (name) => {
    const text = `import { flow, run } from "millrace"; import { readFile } from "node:fs/promises";
    const working = {}, tried = {};
    for (const gate of [working, tried]) gate.promise = new Promise((resolve) => (gate.resolve = resolve));
    const job = flow("job").step("work", async () => { console.log("worked"); working.resolve(); await tried.promise; });
    async function main() {
      await working.promise;
      await readFile(import.meta.filename);
      setImmediate(tried.resolve);
      await run(job);
    }
    main();
    export default job;`;
    const ran = await millrace(scratch({ [name]: text }), "run", name);
    expect(ran).toMatchObject({ code: 0, stdout: "worked\n" });
    expect(ran.stderr).toContain(`${name} runs a flow when it is imported`);
  },
);

test("a late main() with threads: 0 does not do the job again in a worker", async () => {
  const text = `import { flow, run } from "millrace"; import { setTimeout } from "node:timers/promises";
    let release;
    const working = new Promise((resolve) => (release = resolve));
    const work = async (input) => { console.log("worked on", input); release(); await setTimeout(50); };
    const job = flow("job").step("work", work, { offload: true });
    working.then(() => run(job, "main", { threads: 0 }));
    export default job;`;
  const { stdout, stderr } = await millrace(scratch({ "f.ts": text }), "run", "f.ts", "--threads", "1");
  expect(stdout).not.toContain("main");
  expect(stderr).toContain("runs a flow when it is imported");
});

test("a step may run the file's own flow, also after a wait", async () => {
  const text = `import { flow, run } from "millrace"; import { setTimeout } from "node:timers/promises";
    const job = flow("job").step("down", async ({ n }) => (await setTimeout(1), n > 0 ? +n + (await run(job, { n: n - 1 })) : 0));
    export default job;`;
  expect(await millrace(scratch({ "f.ts": text }), "run", "f.ts", "n=3")).toEqual({
    code: 0,
    stdout: "6\n",
    stderr: "",
  });
});
