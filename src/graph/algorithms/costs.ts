import { preview } from "../../errors/message.js";
import { GraphError } from "../errors.js";

/** A weight or a duration as a number, 0 or more. Text that spells one counts, since that is how CSV rows hold them. */
export function costOf(value: unknown, key: string, owner: () => string): number {
  const cost = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  if (typeof cost === "number" && cost >= 0) return cost;
  if (typeof cost === "number" && cost < 0) {
    throw new GraphError("NEGATIVE_WEIGHT", `${owner()} has a negative ${key}, ${cost}; it must be 0 or more`);
  }
  const problem = value === undefined ? `has no ${key}` : `has the ${key} ${preview(value)}, which is not a number`;
  throw new GraphError("INVALID_PROPERTY", `${owner()} ${problem}`);
}

export function noSuchProperty(kind: "vertex" | "edge", key: string, keys: readonly string[]): GraphError {
  const others = keys.length > 0 ? `they have ${keys.slice(0, 20).map(preview).join(", ")}` : "they have none";
  return new GraphError("INVALID_PROPERTY", `No ${kind} has the property ${preview(key)}: ${others}`);
}
