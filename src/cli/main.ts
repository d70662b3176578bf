#!/usr/bin/env node
import { Command } from "commander";
import { withoutCredentials } from "../support/secrets.js";
import { cacheCommand } from "./cache.js";
import { checkCommand } from "./check.js";
import { EXIT } from "./exit.js";
import { graphCommand } from "./graph.js";
import { inspectCommand } from "./inspect.js";
import { processCommand } from "./process.js";
import { runCommand } from "./run.js";
import { serveCommand } from "./serve.js";
import { statusCommand } from "./status.js";
import { printableLines } from "./text.js";
import { version } from "./version.js";
import { workerCommand } from "./worker.js";

// Each of these only describes its command, and imports the code for it when it runs.
// prettier-ignore
const COMMANDS = [
  runCommand,
  serveCommand,
  checkCommand,
  statusCommand,
  cacheCommand,
  graphCommand,
  workerCommand,
  inspectCommand,
  processCommand,
];

const program = new Command("millrace")
  .description("Run data pipelines, crawlers and fan-out jobs written as plain functions.")
  .version(version())
  .configureOutput({ outputError: (text, write) => write(printableLines(withoutCredentials(text))) })
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.done : EXIT.usage));

for (const command of COMMANDS) program.addCommand(command().copyInheritedSettings(program));

await program.parseAsync();
