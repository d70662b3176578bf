export type { Command, CommandDetails } from "./command.js";
export { CommandError, type CommandErrorCode } from "./errors.js";
export { exec, type ExecResult } from "./exec.js";
export { execLines } from "./exec-lines.js";
