// Weighs a node_modules folder: which packages are heaviest, and how many bytes are lost to duplicate files.
//
//   millrace run examples/dependency-weight.ts root=node_modules top=10
//
// Each folder is a flow that dispatches one for each of its subfolders. Files are hashed and gzipped on worker threads.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { flow, node, reduce, type Flow } from "millrace";
import { z } from "zod";

const Params = z.strictObject({
  root: z.string().default("node_modules"),
  top: z.coerce.number().int().min(0).default(10),
});

interface Folder {
  path: string;
  /** The package that it belongs to: the innermost, since packages nest. */
  owner: string;
}

interface Weight {
  files: number;
  bytes: number;
  gzipBytes: number;
}

interface WeighedFolder {
  owner: string;
  files: { hash: string; bytes: number; gzipBytes: number }[];
}

interface Ledger {
  packages: Map<string, Weight>;
  hashes: Set<string>;
  /** Every copy of a file but the first. */
  duplicates: Weight;
  total: Weight;
}

const weigh = node(
  "weigh",
  (path: string) => {
    const content = readFileSync(path);
    const hash = createHash("sha256").update(content).digest("hex");
    return { hash, bytes: content.length, gzipBytes: gzipSync(content).length };
  },
  { offload: true },
);

const folder: Flow<Folder, WeighedFolder> = flow<Folder>("folder")
  .step("list", async (parent, { params }) => {
    // A link is neither a file nor a folder here, so nothing is counted twice and no loop is followed.
    const entries = await readdir(parent.path, { withFileTypes: true });
    const { root } = params<z.infer<typeof Params>>();
    return {
      owner: parent.owner,
      paths: entries.filter((entry) => entry.isFile()).map(({ name }) => join(parent.path, name)),
      subfolders: entries.filter((entry) => entry.isDirectory()).map(({ name }) => subfolder(parent, name, root)),
    };
  })
  .mapDispatch(
    ({ subfolders }) => subfolders,
    () => folder,
  )
  .mapJoin(({ paths }) => paths, weigh, { as: "files" });

export default flow("dependency-weight", { input: Params })
  .gather(({ root }) => [{ path: root, owner: "(no package)" }], folder, {
    into: reduce(emptyLedger, enter),
    as: "ledger",
  })
  .step("report", ({ ledger: { packages, total, duplicates }, top }) => ({
    ...total,
    duplicateFiles: duplicates.files,
    bytesLostToDuplicates: duplicates.bytes,
    heaviest: [...packages]
      .map(([name, weight]) => ({ name, ...weight }))
      // Folders are gathered in no set order, so a tie goes by name.
      .sort((a, b) => b.bytes - a.bytes || (a.name < b.name ? -1 : 1))
      .slice(0, top),
  }));

/** A package is a folder in the root or in a node_modules, or in a scope such as `@types` that is in one of those. */
function subfolder(parent: Folder, name: string, root: string): Folder {
  const holdsPackages = (path: string) => basename(path) === "node_modules" || join(path, "/") === join(root, "/");
  const path = join(parent.path, name);
  const scope = basename(parent.path);
  if (scope.startsWith("@") && holdsPackages(dirname(parent.path))) return { path, owner: `${scope}/${name}` };
  return { path, owner: holdsPackages(parent.path) ? name : parent.owner };
}

function weightless(): Weight {
  return { files: 0, bytes: 0, gzipBytes: 0 };
}

function emptyLedger(): Ledger {
  return { packages: new Map(), hashes: new Set(), duplicates: weightless(), total: weightless() };
}

function enter(ledger: Ledger, { owner, files }: WeighedFolder): Ledger {
  const { packages, hashes, duplicates, total } = ledger;
  for (const { hash, bytes, gzipBytes } of files) {
    const own = packages.get(owner) ?? weightless();
    packages.set(owner, own);
    for (const weight of hashes.has(hash) ? [own, total, duplicates] : [own, total]) {
      weight.files++;
      weight.bytes += bytes;
      weight.gzipBytes += gzipBytes;
    }
    hashes.add(hash);
  }
  return ledger;
}
