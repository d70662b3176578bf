import { createRequire } from "node:module";
import type Sqlite from "better-sqlite3";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";

export type Database = Sqlite.Database;

let driver: typeof Sqlite | undefined;

/** Opens a file that exists. SQLite gives the files that it makes beside one the same permissions. */
export function connect(file: string, options: Sqlite.Options = {}): Database {
  return new (loadDriver())(file, { fileMustExist: true, ...options });
}

/** better-sqlite3 is optional, so that an install on which it cannot be built still runs flows without a journal. */
export function loadDriver(): typeof Sqlite {
  if (driver) return driver;
  let Driver;
  try {
    Driver = createRequire(import.meta.url)("better-sqlite3") as typeof Sqlite;
  } catch (cause) {
    throw unusable("is not installed", "npm install better-sqlite3@12", cause);
  }
  try {
    // Its native part is loaded by the first connection.
    new Driver(":memory:").close();
  } catch (cause) {
    const reason = messageOf(cause).split("\n")[0];
    throw unusable(`is not built for this version of Node (${reason})`, "npm rebuild better-sqlite3", cause);
  }
  return (driver = Driver);
}

function unusable(problem: string, command: string, cause: unknown): FlowError {
  const message = `a journal needs the package better-sqlite3, which ${problem}. Run: ${command}`;
  return new FlowError("JOURNAL_FAILED", message, { cause });
}
