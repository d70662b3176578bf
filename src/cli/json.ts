import { simplify } from "../text/json-text.js";
import { Graph } from "../graph/graph.js";

/**
 * JSON in which nothing has silently become `{}` or `null`: a Map is its entries, and a BigInt or a number that is not
 * finite is a string. Throws for what has no such form. `rewrite` is applied to every string value.
 */
export function toOutputJson(value: unknown, rewrite?: (text: string, key: string) => string): string {
  function replacer(this: Record<string, unknown>, key: string, member: unknown): unknown {
    switch (typeof member) {
      case "string":
        return rewrite ? rewrite(member, key) : member;
      case "bigint":
        return String(member);
      case "number":
        return Number.isFinite(member) ? member : String(member);
      case "function":
      case "symbol":
        throw new TypeError(`${key || "it"} is a ${typeof member}`);
      case "object": {
        if (member instanceof Graph) return plainGraph(member as Graph);
        // `member` is what `toJSON` made of it, which for bytes is a list of numbers.
        const original = this[key];
        return member && simplify(original instanceof Uint8Array ? original : member, key || "it");
      }
      default:
        return member;
    }
  }
  return JSON.stringify(value, replacer) ?? "null";
}

function plainGraph(graph: Graph): object {
  const { directed, properties } = graph;
  return { directed, properties, vertices: [...graph.vertices()], edges: [...graph.edges()] };
}
