import { printable } from "../../support/text.js";
import { FileError } from "../../text/file-error.js";
import { writeFiles } from "../../text/output.js";
import {
  type Graph,
  GraphError,
  type Progress,
  readGraph,
  type ReadGraphOptions,
  runProcessor,
} from "../../graph/index.js";
import { EXIT, say, UsageError } from "../exit.js";
import { showProgressLine } from "../progress/line.js";
import { type AlgorithmFlags, createProcessor, findAlgorithm } from "./algorithms.js";
import { inFlagTerms, reportText } from "./print.js";
import { prepareOut } from "./save.js";

type SharedWithReader =
  "format" | "encoding" | "header" | "columns" | "types" | "delimiter" | "decimal" | "skipLines" | "escapeFormulas";

interface ProcessFlags extends AlgorithmFlags, Pick<ReadGraphOptions, SharedWithReader> {
  readonly top: number;
  readonly quiet?: true;
  readonly out?: string;
  readonly outFormat?: string;
  readonly threads?: number;
  readonly directed?: true;
  readonly undirected?: true;
  readonly vertices?: string;
  readonly idColumn?: string;
  readonly vertexSkipLines?: number;
  readonly sourceColumn?: string;
  readonly targetColumn?: string;
}

function readOptions(flags: ProcessFlags): ReadGraphOptions {
  const { format, encoding, header, columns, types, delimiter, decimal, skipLines, escapeFormulas, vertices } = flags;
  if (flags.directed && flags.undirected) throw new UsageError("Give --directed or --undirected, not both");
  if (vertices === undefined && (flags.idColumn ?? flags.vertexSkipLines) !== undefined) {
    throw new UsageError("--id-column and --vertex-skip-lines need --vertices");
  }
  return {
    ...{ format, encoding, header, columns, types, delimiter, decimal, skipLines, escapeFormulas },
    directed: flags.undirected ? false : flags.directed,
    source: flags.sourceColumn,
    target: flags.targetColumn,
    vertices:
      vertices === undefined ? undefined : { path: vertices, id: flags.idColumn, skipLines: flags.vertexSkipLines },
  };
}

/** Only a fixed number of rounds says how much of the whole is done. Otherwise the fraction is of this round. */
function stageOf(name: string, { cycle, visited, total }: Progress, rounds: number | undefined): [string, number] {
  const ofRound = total === 0 ? 1 : visited / total;
  if (rounds) return [name, Math.min((cycle - 1 + ofRound) / rounds, 1)];
  return [cycle === 1 ? name : `${name}, round ${cycle}`, ofRound];
}

/** Runs `millrace process`, and returns its exit code. */
export async function execute(name: string, path: string, flags: ProcessFlags): Promise<number> {
  const { out, threads, top } = flags;
  const progress = flags.quiet ? undefined : showProgressLine();
  try {
    const algorithm = findAlgorithm(name);
    const processor = createProcessor(algorithm, flags);
    if (out === undefined && flags.outFormat !== undefined) throw new UsageError("--out-format needs --out");
    const save = out === undefined ? undefined : await prepareOut(out, flags.outFormat, [path, flags.vertices]);
    progress?.set(`reading ${printable(path)}`);
    const graph = await readGraph(path, readOptions(flags));
    progress?.set(algorithm.name);
    const onProgress = (at: Progress): void => progress?.set(...stageOf(algorithm.name, at, flags.iterations));
    const result = (await runProcessor(processor, graph, { threads, onProgress })) as Graph;
    if (out !== undefined) progress?.set(`writing ${printable(out)}`);
    if (save && !(await save(algorithm.toSave?.(result, graph) ?? result))) return EXIT.interrupted;
    progress?.close();
    if (out === "-") return EXIT.done;
    const { directed, vertexCount: vertices, edgeCount: edges } = graph;
    const heading = { algorithm: algorithm.name, directed, vertices, edges };
    await writeFiles([["-", [reportText(heading, algorithm.summarize(result, top), process.stdout.isTTY)]]]);
    return EXIT.done;
  } catch (error) {
    if (!(error instanceof GraphError || error instanceof FileError)) throw error;
    const inVertexFile = error instanceof FileError && error.file === flags.vertices;
    say(`error: ${printable(inFlagTerms(error.message, inVertexFile))}`);
    return error.code === "WRITE_FAILED" || error.code === "NOT_CONVERGED" ? EXIT.failed : EXIT.usage;
  } finally {
    progress?.close();
  }
}
