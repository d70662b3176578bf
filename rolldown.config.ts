import { readdirSync } from "node:fs";
import { basename, isAbsolute } from "node:path";
import { defineConfig } from "rolldown";

const SUBPATHS = ["components", "files", "graph", "observers", "shell", "web"];

// Output is flat, so any module reaches `src/**/x.worker.ts` as `new URL("./x.worker.js", import.meta.url)`.
const workers = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".worker.ts"));

// Bundled because Node's cost to load a module, not its size, decides how fast a program starts.
export default defineConfig({
  input: {
    index: "src/index.ts",
    cli: "src/cli/main.ts",
    ...Object.fromEntries(SUBPATHS.map((name) => [name, `src/${name}/index.ts`])),
    ...Object.fromEntries(workers.map((path) => [basename(path, ".ts"), `src/${path}`])),
  },
  platform: "node",
  external: (id) => !id.startsWith(".") && !id.startsWith("src/") && !isAbsolute(id),
  output: { dir: "dist", cleanDir: true, minifyInternalExports: false },
});
