import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startMillrace } from "../cli/support.js";

export const ORDERS = fileURLToPath(new URL("fixtures/orders.ts", import.meta.url));
export const HUNDRED = fileURLToPath(new URL("fixtures/hundred.ts", import.meta.url));

/** Starts a command that serves the inspector, and waits for its address. */
export async function serve(folder: string, ...args: string[]) {
  const command = startMillrace(folder, ...args);
  const url = await new Promise<string>((resolve, reject) => {
    command.child.stderr.on("data", (text: string) => {
      const found = /http:\/\/127\.0\.0\.1:\d+\/\w+\//.exec(text);
      if (found) resolve(found[0]);
    });
    void command.ended.then(({ stderr }) => reject(new Error(stderr)));
  });
  return { ...command, url };
}

/** Lets the orders flow go on to its end. */
export function release(folder: string) {
  writeFileSync(join(folder, "go"), "");
}
