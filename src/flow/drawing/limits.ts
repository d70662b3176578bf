import type { Drawing } from "./drawing.js";

/** The time that a layered layout takes grows faster than its size, and with every level of nesting. */
const LIMITS = { nodes: 500, flows: 150, depth: 12 };

/** Why a drawing cannot be laid out in a few seconds, if it cannot. */
export function whyTooLarge({ shapes, boxes }: Drawing): string | undefined {
  const nodes = shapes.filter(({ form }) => form !== "end").length;
  if (nodes > LIMITS.nodes) return `it has ${nodes} nodes, and a picture can show ${LIMITS.nodes}`;
  if (boxes.length > LIMITS.flows) return `it has ${boxes.length} flows, and a picture can show ${LIMITS.flows}`;
  const isTooDeep = boxes.some(({ depth }) => depth > LIMITS.depth);
  return isTooDeep ? `its flows are nested deeper than the ${LIMITS.depth} levels that a picture can show` : undefined;
}
