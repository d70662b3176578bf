// Reads a package-lock.json as a graph, and reports its install layers, its cycles and the packages most depended on.
//
//   millrace run examples/lockfile-graph.ts lockfile=package-lock.json
import { readFile } from "node:fs/promises";
import { posix } from "node:path";
import { flow } from "millrace";
import { Graph, runProcessor, strongComponents, topologicalLayers, type Vertex } from "millrace/graph";

type Ranges = Record<string, string>;

interface Entry {
  name?: string;
  version?: string;
  /** Marks a symbolic link, such as a workspace's place in node_modules. `resolved` is then the folder it leads to. */
  link?: boolean;
  resolved?: string;
  dependencies?: Ranges;
  devDependencies?: Ranges;
  optionalDependencies?: Ranges;
  peerDependencies?: Ranges;
}

/** A lockfile's entries by folder: "" for the project, "packages/app", "node_modules/a/node_modules/b". */
type Entries = Map<string, Entry>;

/** A vertex for each installed copy of a package, with an edge to every package that depends on it. */
type Packages = Graph<{ name: string }>;

async function readEntries({ lockfile = "package-lock.json" }: { lockfile?: string }): Promise<Entries> {
  // TextDecoder drops a byte order mark, which npm accepts and JSON.parse does not.
  const { packages } = JSON.parse(new TextDecoder().decode(await readFile(lockfile))) as {
    packages?: Record<string, Entry>;
  };
  if (packages) return new Map(Object.entries(packages));
  throw new Error(`${lockfile} is not a lockfile of npm 7 or later. Run "npm install --package-lock-only" to make one`);
}

/** Finds a dependency as Node does: in the nearest node_modules at or above `folder`, through any link. */
function resolve(entries: Entries, folder: string, name: string): string | undefined {
  for (let above = folder; ; above = posix.dirname(above)) {
    const location = posix.join(above, "node_modules", name);
    const entry = entries.get(location);
    if (entry) return entry.link ? entry.resolved : location;
    if (above === "" || above === "." || posix.basename(above) === "..") return undefined;
  }
}

function nameOf(folder: string, { name, version }: Entry): string {
  const bare = name ?? (folder.split("node_modules/").at(-1) || "(project)");
  return version === undefined ? bare : `${bare}@${version}`;
}

function toGraph(entries: Entries): Packages {
  const builder = Graph.builder<{ name: string }>();
  const installed = [...entries].filter(([, entry]) => !entry.link);
  for (const [folder, entry] of installed) builder.addVertex(folder, { name: nameOf(folder, entry) });
  for (const [folder, entry] of installed) {
    const wanted = {
      ...entry.dependencies,
      ...entry.devDependencies,
      ...entry.optionalDependencies,
      ...entry.peerDependencies,
    };
    for (const name of Object.keys(wanted)) {
      // An optional dependency or a peer may not be installed.
      const dependency = resolve(entries, folder, name);
      if (dependency !== undefined && builder.has(dependency)) builder.addEdge(dependency, folder);
    }
  }
  return builder.build();
}

/** The vertices that share a key, by that key. */
function groupBy<V, Key>(graph: Graph<V>, keyOf: (vertex: Vertex<V>) => Key): Map<Key, Vertex<V>[]> {
  const groups = new Map<Key, Vertex<V>[]>();
  for (const vertex of graph.vertices()) {
    const group = groups.get(keyOf(vertex));
    if (group) group.push(vertex);
    else groups.set(keyOf(vertex), [vertex]);
  }
  return groups;
}

const namesOf = (vertices: Pick<Vertex<{ name: string }>, "properties">[]) =>
  vertices.map(({ properties }) => properties.name).sort();

/** Packages that need each other share a `component`. */
async function findComponents(packages: Packages) {
  const components = await runProcessor(strongComponents(), packages);
  return packages.withVertexProperty("component", ({ id }) => components.vertex(id).get("component"));
}

type Components = Awaited<ReturnType<typeof findComponents>>;

/** A layer needs only earlier ones. A cycle is installed as a whole, so each component counts as one vertex. */
async function installLayers(packages: Components): Promise<string[][]> {
  const condensed = Graph.builder();
  for (const vertex of packages.vertices()) condensed.addVertex(vertex.get("component"));
  for (const { from, to } of packages.edges()) {
    if (from.get("component") !== to.get("component")) condensed.addEdge(from.get("component"), to.get("component"));
  }
  const layered = await runProcessor(topologicalLayers(), condensed.build());
  const layers = groupBy(packages, (vertex) => layered.vertex(vertex.get("component")).get("layer"));
  return [...layers].sort(([a], [b]) => a - b).map(([, members]) => namesOf(members));
}

function cycles(packages: Components): string[][] {
  const isCycle = ([first, ...others]: Vertex<unknown>[]) =>
    others.length > 0 || first.successors().some(({ id }) => id === first.id);
  return [...groupBy(packages, (vertex) => vertex.get("component")).values()].filter(isCycle).map(namesOf);
}

/** Counts direct dependents. Copies of one version in several folders count as one package. */
function mostDependedOn(packages: Components): { name: string; dependents: number }[] {
  return Array.from(
    groupBy(packages, (vertex) => vertex.get("name")),
    ([name, copies]) => ({
      name,
      dependents: new Set(namesOf(copies.flatMap((copy) => copy.successors()))).size,
    }),
  )
    .filter(({ dependents }) => dependents > 0)
    .sort((a, b) => b.dependents - a.dependents || a.name.localeCompare(b.name))
    .slice(0, 10);
}

export default flow<{ lockfile?: string }>("lockfile")
  .step("read", (input) => readEntries(input ?? {}))
  .step("graph", toGraph)
  .step("components", findComponents)
  .forkJoin({
    packages: (f) => f.step("count", (packages) => packages.vertexCount),
    layers: (f) => f.step("layers", installLayers),
    cycles: (f) => f.step("cycles", cycles),
    mostDependedOn: (f) => f.step("rank", mostDependedOn),
  });
