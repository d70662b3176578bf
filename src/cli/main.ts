#!/usr/bin/env node
/** Describes the commands. Each imports its code only when it runs, so that the others start without it. */
import { readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { withoutCredentials } from "../support/secrets.js";
import { printableLines } from "../support/text.js";
import * as parse from "./arguments.js";
import { action, EXIT } from "./exit.js";

const FLOW_ARGUMENT = ["<flow>", "a .ts or .js file whose default export is a flow"] as const;
// The build is flat, so the manifest is one folder up.
const manifest = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8")) as { version: string };

const program = new Command("millrace")
  .description("Run data pipelines, crawlers and fan-out jobs written as plain functions.")
  .version(manifest.version)
  .configureOutput({ outputError: (text, write) => write(printableLines(withoutCredentials(text))) })
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.done : EXIT.usage));

/** A command with the arguments and options that `run` and `serve` share. */
function flowCommand(name: string): Command {
  // `--ui key=value` gives no port.
  const strayPairs: string[] = [];
  const portOrPair = (text: string): number | true => {
    if (!text.includes("=")) return parse.portNumber(text);
    strayPairs.push(text);
    return true;
  };
  return program
    .command(name)
    .argument(...FLOW_ARGUMENT)
    .argument("[key=value...]", "the flow's input, as strings")
    .option("--input <json>", "the input as JSON, or @FILE that holds it; key=value pairs are added to it")
    .option(
      "--threads <n>",
      "threads for offloaded steps; 0 runs them in place (default: one a core)",
      parse.wholeNumber,
    )
    .addOption(
      new Option("--cluster <url>", "send offloaded steps to workers through this Redis").env("MILLRACE_CLUSTER"),
    )
    .option("--ui [port]", "show it in a browser, on this machine only", portOrPair)
    .addOption(new Option("--log-format <format>", "how to write to stderr").choices(["text", "json"]).default("text"))
    .hook("preAction", ({ processedArgs }) => void (processedArgs[1] as string[]).push(...strayPairs));
}

flowCommand("run")
  .description("run a flow, and print its result")
  .option("--journal <file>", "keep the run in this file, so that the same command resumes it", parse.fileName)
  .option("--fresh", "discard the run that the journal holds")
  .option("--again", "resume the journal's run if it is unfinished, and otherwise start a new one")
  .option("--retry-failed", "run the items that onError has taken again, from the step that failed")
  .option("--accept-changes", "go on although the input has changed, or nodes that items have got past")
  .option("--cache <file>", "the file for cached results (default: .millrace/cache.db)", parse.fileName)
  .option("--no-cache", "neither look up nor keep the results of cached steps")
  .option("--lease <seconds>", "replace a cluster's worker that is silent this long (default: 10)", parse.seconds)
  .option("--wait <seconds>", "how long to wait for a cluster's worker (default: 10 at first, then 300)", parse.seconds)
  .option("--follow <key=value>", "print the value after each step, for items with this property", parse.addPair)
  .option("--trace <file>", "write a timeline that Perfetto opens", parse.fileName)
  .addOption(new Option("-q, --quiet", "print only the result, warnings and errors").conflicts("verbose"))
  .option("-v, --verbose", "also print debug logs, and every failure with its whole stack")
  .action(action(() => import("./run/execute.js")));

flowCommand("serve")
  .description("run a flow on a schedule, until Ctrl-C or SIGTERM")
  .requiredOption("--journal <file>", "keep the schedule and its flows in this file", parse.fileName)
  .requiredOption("--every <cron>", 'when to start a flow, such as "0 3 * * *"')
  .option("--timezone <zone>", "the schedule's IANA time zone (default: the system's)")
  .action(action(() => import("./serve.js")));

program
  .command("check")
  .description("report every problem of a flow, without running it")
  .argument(...FLOW_ARGUMENT)
  .action(action(() => import("./check.js")));

program
  .command("status")
  .description("show the progress and the failures of a journalled run, or the flows of a service, live or not")
  .argument("<journal>", "the file that was given to --journal")
  .option("--failures <count>", "how many failures to show (default: 20, and all with --json)", parse.wholeNumber)
  .option("--state <state>", "of a service: list only the flows in this state")
  .option("--limit <count>", "of a service: how many flows to list (default: 20)", parse.wholeNumber)
  .option("--after <id>", "of a service: list the flows that were started after this one")
  .addOption(new Option("--id <id>", "of a service: show this flow in full").conflicts(["state", "limit", "after"]))
  .option("--json", "print one JSON object")
  .action(action(() => import("./status/execute.js")));

program
  .command("cache")
  .description("list the cached results of steps, or delete some")
  .argument("[file]", "the cache file", ".millrace/cache.db")
  .option("--step <name>", "only this step")
  .option("--prune", "delete the results of old versions")
  .option("--older-than <age>", "with --prune: delete results of any version by age, such as 30d or 12h", parse.age)
  .option("--all", "with --prune: delete the results of every version")
  .option("--json", "print one JSON object")
  .action(action(() => import("./cache.js")));

program
  .command("graph")
  .description("draw a flow, without running it")
  .argument(...FLOW_ARGUMENT)
  .addOption(
    new Option("--format <format>", "what to write (default: by the extension of --out, else svg)").choices([
      "svg",
      "dot",
      "mermaid",
    ]),
  )
  .option("-o, --out <file>", "write to this file, and not to stdout")
  .action(action(() => import("./graph.js")));

program
  .command("worker")
  .description("run the offloaded steps of a flow for a cluster, until SIGTERM or Ctrl-C")
  .argument("<flow>", "a .ts or .js file; every flow that it exports is served")
  .addOption(
    new Option("--cluster <url>", "the Redis server that runs send their steps through")
      .env("MILLRACE_CLUSTER")
      .makeOptionMandatory(),
  )
  .option("--threads <n>", "threads for each run (default: one a core)", parse.positiveWholeNumber)
  .option("--concurrency <n>", "the most items at once; runs then keep that many coming", parse.positiveWholeNumber)
  .action(action(() => import("./worker.js")));

program
  .command("inspect")
  .description("show a journalled run, live or not, in a browser, until Ctrl-C")
  .argument("<journal>", "the file that was given to --journal")
  .option("--port <port>", "where to listen, on this machine only", parse.portNumber)
  .action(action(() => import("./inspect.js")));

program
  .command("process")
  .description("run a built-in algorithm on a graph file")
  .argument(
    "<algorithm>",
    "page-rank, clustering, breadth-first, shortest-paths, weak-components, strong-components, label-propagation, topological-layers or critical-path",
  )
  .argument("<graph>", "an edge list, or a CSV, JSON, GraphML or GEXF file; - for standard input")
  .option("--top <n>", "how many rows to print", parse.wholeNumber, 10)
  .option(
    "--out <file>",
    "write the whole result: a row a vertex (.csv, .tsv), or the graph (.json, .graphml, .gexf, .dot)",
  )
  .option("--out-format <format>", "the format of --out, if its name does not say")
  .option("--threads <n>", "how many worker threads to use", parse.wholeNumber)
  .option("-q, --quiet", "show no progress")
  .optionsGroup("Options of algorithms:")
  .option("--source <id>", "breadth-first, shortest-paths: the vertex to start from")
  .option("--weight <property>", "shortest-paths: what holds an edge's length (default: weight)")
  .option("--duration <property>", "critical-path: what holds a vertex's time (default: duration)")
  .option("--iterations <n>", "page-rank, label-propagation: how many rounds to run", parse.wholeNumber)
  .option("--damping <chance>", "page-rank: the chance of following an edge (default: 0.85)", parse.number)
  .option(
    "--tolerance <change>",
    "page-rank: stop once a round changes the ranks by less (default: 1e-9)",
    parse.number,
  )
  .optionsGroup("Reading the graph:")
  .option("--format <format>", "edgelist, adjacency, csv, json, graphml or gexf, if the name does not say")
  .option("--directed", "take edges as one-way, whatever the file says")
  .option("--undirected", "take edges as two-way, whatever the file says")
  .option("--encoding <name>", "such as windows-1252 (default: utf-8)")
  .option("--vertices <file>", "a file that lists every vertex, perhaps with properties")
  .option("--id-column <name>", "the column of --vertices that holds the id")
  .option("--vertex-skip-lines <n>", "how many lines of title --vertices has", parse.wholeNumber)
  .option("--source-column <name>", "the column that holds an edge's first end")
  .option("--target-column <name>", "the column that holds an edge's second end")
  .option("--header", "the first row names the columns")
  .option("--no-header", "the first row is an edge")
  .option("--columns <names>", "names for columns without a header, such as source,target,time", parse.list)
  .option("--types <types>", "types of columns, such as zip=string,size=number", parse.types)
  .option("--delimiter <text>", "what separates fields", (text) => (text === "\\t" ? "\t" : text))
  .option("--decimal <mark>", "the decimal mark: . or ,")
  .option("--escape-formulas", "remove the apostrophe that guards a formula in a CSV file")
  .option("--skip-lines <n>", "how many lines of title come before the edges", parse.wholeNumber)
  .action(action(() => import("./process/execute.js")));

await program.parseAsync();
