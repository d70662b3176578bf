import { isDeepStrictEqual } from "node:util";
import { decode, encode } from "../../codec/codec.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf, preview } from "../../errors/message.js";
import type { Program } from "../../flow/program.js";
import { structureOfProgram, type FlowGraph } from "../../flow/structure.js";
import { crypto } from "../../support/digest.js";
import type { JournalStore } from "./store.js";

/** Says which run a journal holds. Stored as the meta value `run`, beside the `outline` and `input` that must match. */
export interface Header {
  readonly id: string;
  readonly name: string;
  readonly startedAt: Date;
  readonly graph: FlowGraph;
  /** A preview. */
  readonly input: string;
}

export function encodeInput(program: Program, input: unknown): Uint8Array {
  try {
    return encode(input, "input");
  } catch (cause) {
    throw new FlowError("NOT_SERIALIZABLE", messageOf(cause), { node: program.root.address, cause });
  }
}

/** Writes the header of a new journal, or checks that a used one holds this very run. Returns the run's id. */
export function claimJournal(store: JournalStore, program: Program, inputBytes: Uint8Array): string {
  const name = program.root.address;
  const outline = program.outline();
  const bytes = store.getMeta("run");
  if (!bytes) {
    const graph = structureOfProgram(program);
    const input = preview(decode(inputBytes));
    const header: Header = { id: crypto().randomUUID(), name, startedAt: new Date(), graph, input };
    store.setMeta("run", encode(header));
    store.setMeta("outline", encode(outline));
    store.setMeta("input", inputBytes);
    return header.id;
  }
  const difference =
    outlineDifference(decode(store.getMeta("outline")!) as string[], outline) ??
    inputDifference(store.getMeta("input")!, inputBytes);
  if (difference === undefined) return (decode(bytes) as Header).id;
  const advice = "Go back to what it began with, or start afresh with --fresh or another journal";
  throw new FlowError("JOURNAL_MISMATCH", `${store.path} holds a run ${difference}. ${advice}`);
}

function outlineDifference(stored: readonly string[], now: readonly string[]): string | undefined {
  for (let line = 0; line < Math.max(stored.length, now.length); line++) {
    const [was, is] = [stored[line], now[line]].map((text) => (text === undefined ? "nothing" : `"${text}"`));
    if (was !== is) return `of a flow with another structure: it had ${was} where this one has ${is}`;
  }
  return undefined;
}

/** Bytes first: Node's comparison overflows the stack on deep maps, and Node 20 finds no invalid date equal to itself. */
function inputDifference(storedBytes: Uint8Array, bytes: Uint8Array): string | undefined {
  if (Buffer.compare(storedBytes, bytes) === 0) return undefined;
  const [stored, now] = [storedBytes, bytes].map(decode);
  return isDeepStrictEqual(stored, now) ? undefined : `with another input: ${preview(stored)}, not ${preview(now)}`;
}
