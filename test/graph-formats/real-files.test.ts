import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readGraph, writeGraph } from "millrace/graph";
import { describe, expect, it } from "vitest";
import { edgesOf, pathTo, verticesOf } from "./support.js";

const data = process.env.MILLRACE_TEST_DATA;
const at = (path: string) => join(data ?? "", path);
const expectations = (folder: string) =>
  data ? Object.entries<any>(JSON.parse(readFileSync(at(`${folder}/expected.json`), "utf8"))) : [];

describe.skipIf(!data)("files from other tools", () => {
  it.each(expectations("graphs"))("%s has its known size and direction", async (name, { nodes, edges, directed }) => {
    expect(await readGraph(at(`graphs/${name}`))).toMatchObject({ vertexCount: nodes, edgeCount: edges, directed });
  });

  it.each(expectations("graphs").filter(([name]) => !name.startsWith("edgelists")))(
    "%s survives conversion",
    async (name) => {
      const graph = await readGraph(at(`graphs/${name}`));
      for (const format of ["graphml", "gexf", "graphology"] as const) {
        await writeGraph(pathTo("converted"), graph, { format });
        const again = await readGraph(pathTo("converted"));
        expect([verticesOf(again), edgesOf(again)]).toEqual([verticesOf(graph), edgesOf(graph)]);
      }
    },
  );

  it.each(expectations("workflows"))("the workflow %s has its tasks and their times", async (name, expected) => {
    const graph = await readGraph<{ seconds: number }>(at(`workflows/${name}.edges.csv`), {
      vertices: at(`workflows/${name}.tasks.csv`),
    });
    expect(graph).toMatchObject({ vertexCount: expected.tasks, edgeCount: expected.edges });
    expect([...graph.vertices()].reduce((sum, task) => sum + task.get("seconds"), 0)).toBeCloseTo(
      expected.total_seconds,
      6,
    );
  });

  it.each([true, false])("both forms of a Graphalytics example agree (directed: %s)", async (directed) => {
    const base = at(`graphalytics/example/example-${directed ? "" : "un"}directed`);
    const listed = await readGraph(`${base}.e`, { vertices: `${base}.v`, directed });
    const adjacent = await readGraph(`${base}-input`, { format: "adjacency", directed });
    const pairs = (graph: typeof listed) => Array.from(graph.edges(), ({ from, to }) => `${from.id} ${to.id}`).sort();
    expect([adjacent.vertexCount, pairs(adjacent)]).toEqual([listed.vertexCount, pairs(listed)]);
  });

  it("Gephi's GraphML and GEXF of one graph agree on its weights", async () => {
    const [graphml, gexf] = await Promise.all(
      ["graphml/gephi-miserables.graphml", "gexf/gephi-miserables-1.3.gexf"].map((name) =>
        readGraph(at(`graphs/${name}`)),
      ),
    );
    const weights = (graph: typeof gexf) => Array.from(graph.edges(), (edge) => edge.get("weight")).sort();
    expect(weights(gexf)).toEqual(weights(graphml));
  });

  it("yEd's labels are read", async () => {
    expect((await readGraph(at("graphs/graphml/yed-uc01.graphml"))).vertex("n0").get("label")).toBe("Start");
  });
});
