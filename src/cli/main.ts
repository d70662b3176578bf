#!/usr/bin/env node
import { Command } from "commander";
import { processCommand } from "./process.js";

const program = new Command("millrace").exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
program.addCommand(processCommand().copyInheritedSettings(program));
await program.parseAsync();
