import { randomBytes } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";

const KEY = /^[\da-f]{32}$/;

/**
 * The secret in the inspector's address, since every user of a machine can reach its loopback. It is kept in the
 * user's own folder so that an open page finds the next run. Without such a folder it serves for one run.
 */
export async function userKey(): Promise<string> {
  const fresh = randomBytes(16).toString("hex");
  try {
    const folder = join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "millrace");
    const file = join(folder, "inspector-key");
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(file, fresh, { flag: "wx", mode: 0o600 }).catch(() => {});
    const kept = await readFile(file, "utf8");
    return KEY.test(kept) ? kept : fresh;
  } catch {
    return fresh;
  }
}
