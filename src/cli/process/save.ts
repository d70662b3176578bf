import { statIfExists } from "../../text/partial-file.js";
import { checkFormat, formatOf } from "../../graph/formats/extensions.js";
import { csvStyle } from "../../graph/formats/write.js";
import { vertexCsv } from "../../graph/formats/write-tables.js";
import { type Graph, writeGraph } from "../../graph/index.js";
import { writeFiles } from "../../text/output.js";
import { onInterrupt, UsageError } from "../exit.js";

type Save = (result: Graph, signal: AbortSignal) => Promise<void>;

/** An edge list has no place for what an algorithm finds. */
const OUT_FORMATS = ["csv", "json", "graphology", "graphml", "gexf", "dot"] as const;

async function isSameFile(first: string, second: string): Promise<boolean> {
  const [a, b] = await Promise.all([first, second].map((path) => statIfExists(path).catch(() => undefined)));
  return a !== undefined && a.isFile() && a.ino === b?.ino && a.dev === b.dev;
}

/** Checks `--out` before any work is done. The function returned writes a result, and says whether it got to the end. */
export async function prepareOut(
  out: string,
  outFormat: string | undefined,
  inputs: (string | undefined)[],
): Promise<(result: Graph) => Promise<boolean>> {
  for (const input of inputs) {
    if (input !== undefined && (await isSameFile(input, out)))
      throw new UsageError(`--out would overwrite the input ${input}`);
  }
  const named = outFormat ?? (out === "-" ? "csv" : formatOf(out));
  if (named === undefined)
    throw new UsageError("--out must end in .csv, .tsv, .json, .graphml, .gexf or .dot, or come with --out-format");
  const format = checkFormat(named, OUT_FORMATS, "write a result in");
  const save: Save = (result, signal) =>
    format === "csv"
      ? writeFiles([[out, vertexCsv(result, csvStyle(out, {}))]], signal)
      : writeGraph(out, result, { format, signal });
  return (result) => saveUnlessInterrupted(save, result);
}

/** Only an interruption of the writing leaves anything to clear up; until then the default, to exit at once, is right. */
async function saveUnlessInterrupted(save: Save, result: Graph): Promise<boolean> {
  const controller = new AbortController();
  const release = onInterrupt(() => controller.abort());
  try {
    await save(result, controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) throw error;
  } finally {
    release();
  }
  return !controller.signal.aborted;
}
