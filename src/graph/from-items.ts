import { preview } from "../errors/message.js";
import { either, FUNCTION } from "../errors/option-rules.js";
import type { GraphBuilder } from "./builder.js";
import { GraphError } from "./errors.js";
import { type Id, isId } from "./ids.js";
import { checkOptions, PROPERTY_NAME } from "./options.js";

/** The name of one of an item's fields, or a function of the item. */
export type Field<Item, Value> = (keyof Item & string) | ((item: Item) => Value);

/** How `Graph.from` reads an item. */
export interface ItemFields<Item> {
  readonly id: Field<Item, Id>;
  /** The id, or the ids, of the items that come before this one. Each gives an edge to this item. */
  readonly needs?: Field<Item, Iterable<Id> | Id | null | undefined>;
  readonly type?: Field<Item, string | undefined>;
}

const FIELD = either(PROPERTY_NAME, FUNCTION);

function readField<Item, Value>(item: Item, field: Field<Item, Value> | undefined): Value | undefined {
  if (field === undefined) return undefined;
  return typeof field === "function" ? field(item) : (item[field] as Value);
}

/** Adds a vertex for each item, then the edges, so that an item may need a later one but not a missing one. */
export function addItems<Item>(builder: GraphBuilder<Item>, items: Iterable<Item>, fields: ItemFields<Item>): void {
  checkOptions("Graph.from", fields, { id: FIELD, needs: FIELD, type: FIELD }, "id");
  const added = Array.from(items, (item) => {
    const id = readField(item, fields.id);
    if (!isId(id)) throw new GraphError("INVALID_ID", `The id of ${preview(item)} is ${preview(id)}`);
    if (builder.has(id)) throw new GraphError("DUPLICATE_VERTEX", `Two items have the id ${preview(id)}`);
    builder.addVertex(id, typeof item === "object" ? item : undefined, { type: readField(item, fields.type) });
    return { id, item };
  });
  const { needs: field } = fields;
  // Otherwise a misspelt name would give a graph with no edges, and tasks would run in any order.
  if (typeof field === "string" && added.length > 0 && !added.some(({ item }) => field in Object(item))) {
    const message = `No item has the property ${preview(field)}. If none needs another, give needs as a function`;
    throw new GraphError("INVALID_PROPERTY", message);
  }
  for (const { id, item } of added) {
    const needs = readField(item, fields.needs) ?? [];
    const several = typeof needs === "object" && Symbol.iterator in needs;
    // An id that is listed twice is still one need.
    for (const need of several ? new Set(needs) : [needs]) {
      if (!builder.has(need)) {
        throw new GraphError("UNKNOWN_VERTEX", `${preview(id)} needs ${preview(need)}, but no item has that id`);
      }
      builder.addEdge(need, id);
    }
  }
}
