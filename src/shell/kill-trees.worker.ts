/** The program that the guardian runs, on the commands that were left. */
import { ProcessTree } from "./process-tree.js";

for (const pid of process.argv.slice(2)) new ProcessTree(Number(pid)).kill();
