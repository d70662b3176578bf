import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const WORKFLOWS = ["epigenomics-small", "montage-small", "rnaseq", "montage-large", "1000genome", "epigenomics-large"];
/** Each workflow's measured task times are scaled so that its critical path takes this long. */
const CRITICAL_PATH_MS = 1000;

const data = process.env.MILLRACE_TEST_DATA;
const path = (name) => join(data, "workflows", name);
const factsOf = (workflow) => JSON.parse(readFileSync(path("expected.json"), "utf8"))[workflow];

export default WORKFLOWS.map((workflow) => ({
  name: `graph-join-${workflow}`,
  title: `a real workflow with sleeps for tasks, scaled to a critical path of ${CRITICAL_PATH_MS} ms`,
  skip: () => (data ? undefined : "MILLRACE_TEST_DATA names no folder of workflows"),
  expected: () => factsOf(workflow).tasks,
  targets: [{ atMost: 1.05 * CRITICAL_PATH_MS }],
  sides: {
    async millrace() {
      const [{ flow, node, run }, { readGraph }] = await Promise.all([import("millrace"), import("millrace/graph")]);
      const graph = await readGraph(path(`${workflow}.edges.csv`), { vertices: path(`${workflow}.tasks.csv`) });
      const scale = CRITICAL_PATH_MS / factsOf(workflow).critical_path_seconds;
      const task = node("task", ({ vertex }) => sleep(vertex.get("seconds") * scale));
      // The critical path is the time with as many machines as tasks.
      const all = flow("workflow").graphJoin(() => graph, task, { concurrency: Infinity, duration: "seconds" });
      return async () => (await run(all)).size;
    },
  },
}));
