import { decode, encode } from "../../codec/codec.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf, preview } from "../../errors/message.js";
import type { Program } from "../../flow/program.js";
import { structureOfProgram, type FlowGraph } from "../../flow/structure.js";
// Teaches the codec to read a stored graph.
import "../../graph/graph.js";
import { crypto } from "../../support/digest.js";
import { SERVICE_TABLES } from "../sqlite/format.js";
import type { Store } from "../sqlite/store.js";
import { rowOf, type StoredCounts } from "./counts.js";
import type { Progress } from "./journal.js";
import { outlineOfFormat1 } from "./outline.js";

/** Says which run a journal holds. Stored as the meta value `run`. */
export interface Header {
  readonly id: string;
  readonly name: string;
  readonly startedAt: Date;
  readonly graph: FlowGraph;
  /** A preview. */
  readonly input: string;
  readonly isService?: boolean;
  readonly launch?: Launch;
}

/** How `millrace run` last ran it, for people to read. */
export interface Launch {
  /** The command that resumes it, with its secrets hidden; what to do about those; and the folder to run it in. */
  readonly command: string;
  readonly notes: readonly string[];
  readonly folder: string;
}

/** Encodes what a caller has given a run or a service, or throws `NOT_SERIALIZABLE`. */
export function encodeOrRefuse(value: unknown, name: "input" | "signal", node?: string): Uint8Array {
  try {
    return encode(value, name);
  } catch (cause) {
    throw new FlowError("NOT_SERIALIZABLE", messageOf(cause), { node, cause });
  }
}

/** Writes the header of a new journal, or brings that of a used one up to date. `input` is left out for a service. */
export function writeHeader(store: Store, program: Program, input: Uint8Array | undefined, launch?: Launch): Header {
  const stored = store.getMeta<Header>("run");
  const isService = input === undefined;
  if (stored && (stored.isService ?? false) !== isService) {
    const holds = isService ? "a run, not a service" : "a service. Open it with serve";
    throw new FlowError("JOURNAL_MISMATCH", `${store.path} holds ${holds}, or name another journal`);
  }
  if (!stored && isService) store.db.exec(SERVICE_TABLES);
  if (stored && store.getMetaBytes("outline")) upgradeFormat1(store, stored);
  const header: Header = {
    id: stored?.id ?? crypto().randomUUID(),
    startedAt: stored?.startedAt ?? new Date(),
    name: program.root.address,
    graph: structureOfProgram(program),
    input: input ? preview(decode(input)) : "",
    isService,
    launch,
  };
  store.setMeta("run", header);
  return header;
}

/** Part of the first transaction, as is the change of the tables, so a kill leaves one format or the other. */
function upgradeFormat1(store: Store, { graph, name }: Header): void {
  const items = new Map<number, Partial<StoredCounts>>();
  for (const [site, read, collected, itemsFiltered, itemsFailed] of store.getMeta<number[][]>("totals") ?? [])
    items.set(site, { read, collected, itemsFiltered, itemsFailed });
  const nodes = new Map(store.getMeta<RunStats>("stats")?.nodes.map((node) => [node.id, node]));
  const counts = [...new Set([...nodes.keys(), ...items.keys()])].map((site) =>
    rowOf(site, { ...nodes.get(site), ...items.get(site) }),
  );
  store.setMeta("progress", { nextId: 1, counts, holdsMessages: false } satisfies Progress);
  store.setMeta("outline 0", outlineOfFormat1(store.getMeta<string[]>("outline")!, graph, name));
  store.setMeta("version", 0);
  // Its counts of steps may be low, so they cannot show that no item has got past a node.
  store.setMeta("upgraded", true);
  store.deleteMeta("outline");
  store.deleteMeta("totals");
  store.owned.releaseFilesUnless((owner) => store.entries.has(owner));
}
