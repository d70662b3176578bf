import { StoredRun } from "../inspector/stored-run.js";
import { readJournal } from "../durable/sqlite/reader.js";
import { EXIT, say } from "./exit.js";
import { openInspector, serveUntil } from "./inspector-server.js";

/** Runs `millrace inspect`, and returns its exit code. */
export async function execute(file: string, { port }: { readonly port?: number }): Promise<number> {
  const inspector = await openInspector(new StoredRun(await readJournal(file)), port);
  const stopped = serveUntil(() => false);
  say(`Inspector: ${inspector.url}\nPress Ctrl-C to stop.`);
  await stopped;
  await inspector.close();
  return EXIT.done;
}
