import { writeFile } from "node:fs/promises";
import { extname } from "node:path";
import { messageOf } from "../errors/message.js";
import { toDot } from "../flow/drawing/dot.js";
import type { Drawing } from "../flow/drawing/drawing.js";
import { layOut } from "../flow/drawing/layout.js";
import { whyTooLarge } from "../flow/drawing/limits.js";
import { toMermaid } from "../flow/drawing/mermaid.js";
import { drawingOf } from "../flow/drawing/notation.js";
import { toSvg } from "../flow/drawing/svg.js";
import { structureOfProgram } from "../flow/structure.js";
import { EXIT, UsageError } from "./exit.js";
import { loadFlow } from "./load-flow.js";

interface GraphFlags {
  readonly format?: "svg" | "dot" | "mermaid";
  readonly out?: string;
}

type Format = NonNullable<GraphFlags["format"]>;

const WRITERS: Record<Format, (drawing: Drawing) => string> = { svg, dot: toDot, mermaid: toMermaid };
const EXTENSIONS = new Map<string, Format>([
  [".svg", "svg"],
  [".dot", "dot"],
  [".gv", "dot"],
  [".mmd", "mermaid"],
  [".mermaid", "mermaid"],
]);

/** Runs `millrace graph`, and returns its exit code. */
export async function execute(file: string, { format, out }: GraphFlags): Promise<number> {
  const write = WRITERS[format ?? formatOf(out)];
  const { program } = await loadFlow(file);
  const text = write(drawingOf(structureOfProgram(program)));
  if (out === undefined) process.stdout.write(text);
  else {
    await writeFile(out, text).catch((thrown) => {
      throw new UsageError(`Cannot write ${out}: ${messageOf(thrown)}`);
    });
  }
  return EXIT.done;
}

function formatOf(out: string | undefined): Format {
  const format = out === undefined ? "svg" : EXTENSIONS.get(extname(out).toLowerCase());
  if (format) return format;
  throw new UsageError(`Cannot tell a format from the name ${out}. End it in .svg, .dot or .mmd, or give --format`);
}

function svg(drawing: Drawing): string {
  const reason = whyTooLarge(drawing);
  if (reason === undefined) return toSvg(layOut(drawing));
  throw new UsageError(`The flow is too large for SVG: ${reason}. Draw a child flow by itself, or use --format dot`);
}
