// Runs an npm script in every workspace of a monorepo, each as soon as those that it depends on are done. It keeps
// going past a failure, and then tells what failed, what that held back, and which chain of scripts took longest.
//
//   millrace run examples/build-workspaces.ts [root=.] [script=build] [concurrency=4]
import { readFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { flow, toArray, type Context, type VertexInput } from "millrace";
import { glob } from "millrace/files";
import { criticalPath, Graph, runProcessor, type Id, type Vertex } from "millrace/graph";
import { exec } from "millrace/shell";
import { z } from "zod";

const Params = z.object({
  root: z.string().default("."),
  script: z.string().default("build"),
  concurrency: z.coerce.number().int().positive().default(availableParallelism()),
});
type Params = z.infer<typeof Params>;

const Names = z.record(z.string(), z.string()).default({});
const Patterns = z.array(z.string());
const Manifest = z.object({
  name: z.string().optional(),
  workspaces: z.union([Patterns, z.object({ packages: Patterns }).transform(({ packages }) => packages)]).optional(),
  scripts: Names,
  dependencies: Names,
  devDependencies: Names,
  optionalDependencies: Names,
  peerDependencies: Names,
});

async function readPackage(path: string) {
  try {
    const { name, workspaces, scripts, ...needs } = Manifest.parse(JSON.parse((await readFile(path, "utf8")).trim()));
    const dir = dirname(path);
    return { name: name ?? dir, dir, workspaces, scripts, needs: Object.values(needs).flatMap(Object.keys) };
  } catch (cause) {
    throw new Error(`${path}: ${cause instanceof z.ZodError ? z.prettifyError(cause) : String(cause)}`, { cause });
  }
}
type Package = Awaited<ReturnType<typeof readPackage>>;

async function findManifests({ root }: Params) {
  const { workspaces } = await readPackage(join(root, "package.json"));
  if (!workspaces?.length) throw new Error(`${join(root, "package.json")} lists no workspaces`);
  return glob(
    workspaces.map((pattern) => `${pattern}/package.json`),
    { cwd: root, ignore: "**/node_modules/**" },
  );
}

function dependencyGraph(packages: Package[], script: string) {
  if (!packages.some(({ scripts }) => Object.hasOwn(scripts, script)))
    throw new Error(`no workspace has a "${script}" script`);
  const names = new Set(packages.map(({ name }) => name));
  return Graph.from(packages, {
    id: "name",
    needs: ({ name, needs }) => needs.filter((need) => need !== name && names.has(need)),
  });
}

async function runScript({ vertex }: VertexInput<Vertex<Package>>, context: Context) {
  const { script } = context.params<Params>();
  if (!Object.hasOwn(vertex.get("scripts"), script)) return undefined;
  const { durationMs } = await exec(
    { command: "npm", args: ["run", "--silent", "--", script], cwd: vertex.get("dir") },
    context,
  );
  context.log(`${vertex.id} took ${seconds(durationMs)}`);
  return durationMs;
}

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

export default flow("workspaces", { input: Params })
  .mapJoin(findManifests, (f) => f.step("read", readPackage), { name: "packages", as: "packages" })
  .step("graph", ({ packages, script }) => ({ graph: dependencyGraph(packages, script) }))
  .graphJoin(
    ({ graph }) => graph,
    (f) => f.step("npm run", runScript),
    {
      name: "build",
      concurrency: ({ concurrency }) => concurrency,
      onError: toArray(),
      as: "builds",
    },
  )
  .step("report", async ({ graph, builds: { results, failures } }) => {
    const ran = (id: Id) => results.get(id) !== undefined;
    const timed = graph.withVertexProperty("duration", ({ id }) => results.get(id) ?? 0);
    const { path, length } = (await runProcessor(criticalPath(), timed)).properties;
    const report = {
      built: [...results.keys()].filter(ran),
      criticalPath: path.filter(ran),
      criticalPathMs: Math.round(length),
    };
    if (failures.length === 0) return report;

    const failed = failures.filter(({ error }) => error.code !== "SKIPPED");
    const skipped = failures.filter(({ error }) => error.code === "SKIPPED");
    const lines = [
      `${report.built.length} built, ${failed.length} failed, ${skipped.length} skipped`,
      ...failed.map(({ input, error }) => `failed: ${input.vertex.id}: ${(error.cause as Error).message}`),
      `skipped: ${skipped.map(({ input }) => input.vertex.id).join(", ") || "none"}`,
      `critical path: ${report.criticalPath.join(" → ") || "none"} (${seconds(length)})`,
    ];
    throw new Error(lines.join("\n"));
  });
