import { Command, InvalidArgumentError } from "commander";
import { wholeNumber } from "./arguments.js";
import { action } from "./exit.js";
import type { ProcessFlags } from "./process/execute.js";

function number(text: string): number {
  if (text.trim() === "" || !Number.isFinite(Number(text))) throw new InvalidArgumentError("It must be a number.");
  return Number(text);
}

const list = (text: string): string[] => text.split(",").map((name) => name.trim());

function types(text: string): Record<string, string> {
  const pairs = list(text).map((pair) => /^(.+)=(\w+)$/.exec(pair));
  if (pairs.includes(null)) throw new InvalidArgumentError("It must look like zip=string,size=number.");
  return Object.fromEntries(pairs.map((pair) => [pair![1], pair![2]]));
}

/** `millrace process`. The graph code loads only when it runs, so that other commands start without it. */
export function processCommand(): Command {
  return new Command("process")
    .description("run a built-in algorithm on a graph file")
    .argument(
      "<algorithm>",
      "page-rank, clustering, breadth-first, shortest-paths, weak-components, strong-components, label-propagation, topological-layers or critical-path",
    )
    .argument("<graph>", "an edge list, or a CSV, JSON, GraphML or GEXF file; - for standard input")
    .option("--top <n>", "how many rows to print", wholeNumber, 10)
    .option(
      "--out <file>",
      "write the whole result: a row a vertex (.csv, .tsv), or the graph (.json, .graphml, .gexf, .dot)",
    )
    .option("--out-format <format>", "the format of --out, if its name does not say")
    .option("--threads <n>", "how many worker threads to use", wholeNumber)
    .option("-q, --quiet", "show no progress")
    .optionsGroup("Options of algorithms:")
    .option("--source <id>", "breadth-first, shortest-paths: the vertex to start from")
    .option("--weight <property>", "shortest-paths: what holds an edge's length (default: weight)")
    .option("--duration <property>", "critical-path: what holds a vertex's time (default: duration)")
    .option("--iterations <n>", "page-rank, label-propagation: how many rounds to run", wholeNumber)
    .option("--damping <chance>", "page-rank: the chance of following an edge (default: 0.85)", number)
    .option("--tolerance <change>", "page-rank: stop once a round changes the ranks by less (default: 1e-9)", number)
    .optionsGroup("Reading the graph:")
    .option("--format <format>", "edgelist, adjacency, csv, json, graphml or gexf, if the name does not say")
    .option("--directed", "take edges as one-way, whatever the file says")
    .option("--undirected", "take edges as two-way, whatever the file says")
    .option("--encoding <name>", "such as windows-1252 (default: utf-8)")
    .option("--vertices <file>", "a file that lists every vertex, perhaps with properties")
    .option("--id-column <name>", "the column of --vertices that holds the id")
    .option("--vertex-skip-lines <n>", "how many lines of title --vertices has", wholeNumber)
    .option("--source-column <name>", "the column that holds an edge's first end")
    .option("--target-column <name>", "the column that holds an edge's second end")
    .option("--header", "the first row names the columns")
    .option("--no-header", "the first row is an edge")
    .option("--columns <names>", "names for columns without a header, such as source,target,time", list)
    .option("--types <types>", "types of columns, such as zip=string,size=number", types)
    .option("--delimiter <text>", "what separates fields", (text) => (text === "\\t" ? "\t" : text))
    .option("--decimal <mark>", "the decimal mark: . or ,")
    .option("--escape-formulas", "remove the apostrophe that guards a formula in a CSV file")
    .option("--skip-lines <n>", "how many lines of title come before the edges", wholeNumber)
    .action(
      action(async (algorithm: string, graph: string, flags: ProcessFlags) => {
        const { execute } = await import("./process/execute.js");
        return execute(algorithm, graph, flags);
      }),
    );
}
