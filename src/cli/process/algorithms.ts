import { preview } from "../../errors/message.js";
import {
  breadthFirst,
  clustering,
  criticalPath,
  type Graph,
  labelPropagation,
  pageRank,
  shortestPaths,
  strongComponents,
  topologicalLayers,
  weakComponents,
} from "../../graph/index.js";
import type { AnyProcessor } from "../../graph/processor.js";
import { UsageError } from "../exit.js";
import { groups, highest, keepingLabels, layers, nearest, path, type Summary, withSteps } from "./summaries.js";

/** The flags that configure an algorithm. */
export interface AlgorithmFlags {
  readonly damping?: number;
  readonly iterations?: number;
  readonly tolerance?: number;
  readonly source?: string;
  readonly weight?: string;
  readonly duration?: string;
}

export interface Algorithm {
  readonly name: string;
  /** Its abbreviation in the LDBC Graphalytics benchmark, or another usual one. */
  readonly alias: string;
  readonly flags: readonly (keyof AlgorithmFlags)[];
  readonly create: (flags: AlgorithmFlags & { source: string }) => AnyProcessor;
  readonly summarize: (result: Graph, top: number) => Summary;
  /** What `--out` writes, if that is not the result itself. */
  readonly toSave?: (result: Graph, input: Graph) => Graph;
}

const ALGORITHMS: readonly Algorithm[] = [
  {
    name: "page-rank",
    alias: "pr",
    flags: ["damping", "iterations", "tolerance"],
    create: pageRank,
    summarize: highest("rank"),
  },
  { name: "clustering", alias: "lcc", flags: [], create: clustering, summarize: highest("clustering") },
  { name: "breadth-first", alias: "bfs", flags: ["source"], create: breadthFirst, summarize: nearest("depth") },
  {
    name: "shortest-paths",
    alias: "sssp",
    flags: ["source", "weight"],
    create: shortestPaths,
    summarize: nearest("distance"),
  },
  {
    name: "weak-components",
    alias: "wcc",
    flags: [],
    create: weakComponents,
    summarize: groups("component", "components"),
  },
  {
    name: "strong-components",
    alias: "scc",
    flags: [],
    create: strongComponents,
    summarize: groups("component", "components"),
  },
  {
    name: "label-propagation",
    alias: "cdlp",
    flags: ["iterations"],
    create: labelPropagation,
    summarize: groups("label", "communities"),
    toSave: keepingLabels,
  },
  { name: "topological-layers", alias: "layers", flags: [], create: topologicalLayers, summarize: layers },
  {
    name: "critical-path",
    alias: "cpm",
    flags: ["duration"],
    create: criticalPath,
    summarize: path,
    toSave: withSteps,
  },
];

/** Takes `page-rank`, `pageRank` and `pagerank` alike. */
export function findAlgorithm(name: string): Algorithm {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_]/g, "");
  const found = ALGORITHMS.find((known) => plain(known.name) === plain(name) || known.alias === plain(name));
  if (found) return found;
  const names = ALGORITHMS.map((known) => known.name).join(", ");
  throw new UsageError(`There is no algorithm ${preview(name)}. Use one of: ${names}`);
}

/** Refuses a flag of another algorithm, which would otherwise seem to have had an effect. */
export function createProcessor({ name, flags: own, create }: Algorithm, flags: AlgorithmFlags): AnyProcessor {
  const foreign = ALGORITHMS.flatMap((known) => known.flags).find(
    (flag) => flags[flag] !== undefined && !own.includes(flag),
  );
  if (foreign) throw new UsageError(`${name} takes no --${foreign}`);
  if (own.includes("source") && flags.source === undefined) {
    throw new UsageError(`${name} needs --source, the id of the vertex to start from`);
  }
  const given = own.filter((flag) => flags[flag] !== undefined).map((flag) => [flag, flags[flag]]);
  return create(Object.fromEntries(given) as AlgorithmFlags & { source: string });
}
