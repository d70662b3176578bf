// The README's table: which groups it has, what a default run leaves out of them, and how it is printed.
import { formatMetric, formatNumber, formatTime } from "./format.js";
import { table, worstCase } from "./report.js";

const TINYPOOL_EXTRAS = ["baseline tinypool, default options", "baseline one thread"];

/** In the order in which they run. The sides under `omit` are slower than a peer that stays, or judge something else. */
export const HEADLINE = {
  "sync-chain": { label: "Synchronous steps" },
  "async-chain": { label: "Async steps" },
  "map-join": { label: "Nested joins" },
  "messages-ring": { label: "Messages round a ring" },
  "csv-transform": { label: "CSV, a function, CSV" },
  "csv-sum": { label: "CSV, filter, group and sum" },
  "csv-async": { label: "CSV, an async step, CSV" },
  "durable-chain": { label: "Durable steps", omit: ["bullmq, a job a step", "dbos"] },
  "served-many": { label: "Served flows, 200 at once", omit: ["dbos"] },
  "served-single": { label: "Served flows, one at a time", omit: ["baseline bullmq"] },
  crawl: { label: "A crawl" },
  "graph-page-rank": { label: "PageRank", omit: ["millrace VertexProgram", "graphology"] },
  "cache-rows": { label: "A cached step", omit: ["baseline a tenth"] },
  requests: { label: "Requests, each with an offloaded step", omit: ["millrace, starting its threads"] },
  "offload-1us": { label: "Tasks of 1 µs on threads", omit: TINYPOOL_EXTRAS },
  "offload-3us": { label: "Tasks of 3 µs on threads", omit: TINYPOOL_EXTRAS },
  "offload-20us": { label: "Tasks of 20 µs on threads", omit: TINYPOOL_EXTRAS },
  "csv-cluster": { label: "CSV, a function, CSV on a cluster" },
  "parquet-read": { label: "Reading Parquet" },
  "parquet-write": { label: "Writing Parquet" },
};

export const isHeadline = ({ group }) => Object.hasOwn(HEADLINE, group);

/** The case without its omitted sides, and without the targets that name them. */
export function shortened(definition) {
  const { omit = [] } = HEADLINE[definition.group];
  const sides = Object.fromEntries(Object.entries(definition.sides).filter(([side]) => !omit.includes(side)));
  const targets = definition.targets.filter(({ side, against }) => !omit.includes(side) && !omit.includes(against));
  return { ...definition, sides, targets };
}

const HEADINGS = ["Workload", "Millrace", "Fastest peer", "Each input", "Lowest", "Target", "Result", "Runs", "Beside"];
const times = (ratio) => (Number.isFinite(ratio) ? `${formatNumber(ratio)}×` : "none");

function rowsOf(cases) {
  const { group, targets } = cases[0].definition;
  return targets.flatMap(({ label, better }, target) => {
    if (better === undefined) return [];
    const workload = [HEADLINE[group].label, label].filter(Boolean).join(": ");
    const each = cases.map(
      ({ definition, verdicts }) => `${definition.name.slice(group.length + 1)} ${times(verdicts[target]?.ratio)}`,
    );
    const { verdicts, sides, skipped } = worstCase(cases, target);
    if (skipped) return [[workload, "", "", each.join(", "), "", times(better), `skipped: ${skipped}`, "", ""]];
    const { side, metric, value, rival, rivalValue, ratio, status } = verdicts[target];
    const runs = [side, rival].map((name) => sides.get(name)?.runs ?? 0);
    const beside = [...sides]
      .filter(([name, { metrics }]) => name.startsWith("baseline ") && metrics)
      .map(([name, { metrics }]) => `${name.replace("baseline ", "")}, ${formatTime(metrics.time)}`);
    const peer = rival ? `${rival}, ${formatMetric(metric, rivalValue)}` : "";
    const figures = [formatMetric(metric, value), peer, each.join(", "), times(ratio), times(better)];
    return [[workload, ...figures, status, runs.join(", "), beside.join("; ")]];
  });
}

/** `groups` holds the outcomes of each group. Times and runs are those of the input with the lowest ratio. */
export const headlineTable = (groups) => table(HEADINGS, groups.flatMap(rowsOf));
