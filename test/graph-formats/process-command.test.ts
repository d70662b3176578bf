import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { readGraph } from "millrace/graph";
import { describe, expect, it } from "vitest";
import { pathTo, save } from "./support.js";

const roads = save("roads.csv", "from,to,weight\na,b,1\nb,c,2\na,c,5\nd,e,1\n");
const tasks = save("tasks.csv", "id,seconds\na,1\nb,2\nc,3\nd,4\ne,1\n");

function millrace(args: string[], input?: string) {
  return spawnSync(process.execPath, ["dist/cli.js", "process", ...args], { encoding: "utf8", input });
}

function printed(args: string[], input?: string) {
  const { status, stdout, stderr } = millrace(args, input);
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  return JSON.parse(stdout);
}

describe("millrace process", () => {
  it.each([
    [
      "pageRank --damping 0 --top 2",
      {
        vertices: 5,
        edges: 4,
        top: [
          { id: "a", rank: 0.2 },
          { id: "b", rank: 0.2 },
        ],
      },
    ],
    ["clustering --undirected --top 1", { directed: false, top: [{ id: "a", clustering: 1 }] }],
    [
      "bfs --source b",
      {
        reached: 2,
        top: [
          { id: "b", depth: 0 },
          { id: "c", depth: 1 },
        ],
      },
    ],
    ["shortest-paths --source a --top 0", { reached: 3, farthest: 3, top: [] }],
    [
      "weak-components",
      {
        components: 2,
        top: [
          { component: "a", size: 3 },
          { component: "d", size: 2 },
        ],
      },
    ],
    ["strong-components", { components: 5 }],
    ["label-propagation --iterations 2", { top: [{ label: "a", size: 3 }, { size: 1 }, { size: 1 }] }],
    [
      "topological-layers",
      {
        layers: 3,
        top: [
          { layer: 0, size: 2 },
          { layer: 1, size: 2 },
          { layer: 2, size: 1 },
        ],
      },
    ],
  ])("prints the top of %s", (command, expected) =>
    expect(printed([...command.split(" "), roads])).toMatchObject(expected),
  );

  it("ranks alike on threads, and reads standard input", () => {
    const { top } = printed(["page-rank", "-", "--threads", "2"], "1 2\n3 2\n");
    expect(top.map(({ id }: { id: number }) => id)).toEqual([2, 1, 3]);
    expect(top[0].rank).toBeCloseTo(27 / 47, 8);
  });

  it("prints the leaders of a graph that has many more vertices than rows", () => {
    const fan = Array.from({ length: 50 }, (_, at) => `0 ${50 - at} ${at % 2 === 0 ? 2 : 1}`).join("\n");
    const { top } = printed(["sssp", "-", "--source", "0", "--top", "3"], fan);
    expect(top.map(({ id }: { id: number }) => id)).toEqual([0, 1, 3]);
  });

  it("writes a row for every vertex, reached or not", () => {
    printed(["shortest-paths", roads, "--source", "a", "--out", pathTo("out.csv")]);
    expect(readFileSync(pathTo("out.csv"), "utf8")).toBe("id,distance\na,0\nb,1\nc,3\nd,Infinity\ne,Infinity\n");
  });

  it("keeps a file's own labels beside the communities", () => {
    const vertices = save("named.csv", "id,label\n1,One\n");
    const { stdout } = millrace(["label-propagation", "-", "--vertices", vertices, "--out", "-"], "1 1\n");
    expect(stdout).toBe("id,label,community\n1,One,1\n");
  });

  it("marks the critical path in a graph file", async () => {
    const result = printed([
      "critical-path",
      roads,
      "--vertices",
      tasks,
      "--duration",
      "seconds",
      "--out",
      pathTo("out.gexf"),
    ]);
    expect(result).toMatchObject({ length: 6, top: [{ id: "a" }, { id: "b" }, { id: "c" }] });
    const written = await readGraph(pathTo("out.gexf"));
    expect(Array.from(written.vertices(), (vertex) => vertex.get("step"))).toEqual([0, 1, 2, undefined, undefined]);
  });

  it.each([
    ["an unknown algorithm", ["rank", roads], /no algorithm 'rank'.*page-rank/],
    ["a missing file", ["wcc", pathTo("absent.txt")], /no such file/],
    ["a missing source", ["bfs", roads], /needs --source/],
    ["an unknown vertex", ["bfs", roads, "--source", "z"], /vertex 'z'/],
    ["another algorithm's flag", ["wcc", roads, "--damping", "0.5"], /takes no --damping/],
    ["a bad number", ["wcc", roads, "--top", "many"], /whole number/],
    ["a negative weight", ["sssp", save("negative.txt", "1 2 -1\n"), "--source", "1"], /negative weight/],
    ["weights under another name", ["sssp", save("km.csv", "from,to,km\n1,2,5\n"), "--source", "1"], /'km'.*--weight/],
    ["a cycle", ["topological-layers", save("cycle.txt", "1 2\n2 1\n")], /cycle/],
    [
      "an unclear header",
      ["wcc", save("calls.csv", "caller,callee\na,b\n")],
      /calls\.csv:1: .*--source-column.*--no-header/,
    ],
    ["overwriting the input", ["wcc", roads, "--out", roads], /overwrite/],
  ])("exits with 2 on %s", (_, args, message) => {
    expect(millrace(args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(message) });
  });
});
