import { preview } from "../../errors/message.js";
import type { Properties } from "../columns.js";
import { type Id, idFromText, isId } from "../ids.js";
import type { GraphImporter, Text } from "./importer.js";
import { type JsonParts, readMembers } from "./json-members.js";
import { jsonText } from "./values.js";

const LISTS = ["nodes", "edges", "links"];
const GRAPHOLOGY_EDGE_FIELDS = ["key", "source", "target", "attributes", "undirected"];
const SHAPE = 'an object with the arrays "nodes" and "edges" (or "links")';

function isObject(value: unknown): value is Properties {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads the node-link JSON of networkx, D3 and graphology, holding one node or edge at a time. */
class NodeLinkReader implements JsonParts {
  hasEdges = false;
  /** The list that is being read. */
  private list = "";
  /** Known from the first node: graphology's have a `key`, and keep their properties under `attributes`. */
  private isGraphology: boolean | undefined;

  constructor(private readonly importer: GraphImporter) {}

  item(list: string, index: number, value: unknown): void {
    this.list = list;
    if (!isObject(value))
      throw this.importer.error("BAD_VALUE", `${list}[${index}] must be an object, but is ${preview(value)}`);
    if (list === "nodes") this.readNode(value, index);
    else this.readEdge(value, index);
  }

  member(name: string, value: unknown): void {
    const { importer } = this;
    if (LISTS.includes(name)) {
      if (!Array.isArray(value)) throw importer.error("BAD_FORMAT", `"${name}" must be an array`);
      value.forEach((item, index) => this.item(name, index, item));
      this.hasEdges ||= name !== "nodes";
    } else if (name === "directed") {
      if (typeof value !== "boolean")
        throw importer.error("BAD_VALUE", `"directed" must be true or false, but is ${preview(value)}`);
      importer.directed = value;
    } else if (isObject(value)) {
      if (name === "graph" || name === "attributes") importer.builder.setProperties(value);
      else if (name === "options" && value.type === "undirected") importer.directed = false;
    }
  }

  private readNode(node: Properties, index: number): void {
    this.isGraphology ??=
      !("id" in node) && "key" in node && Object.keys(node).every((field) => field === "key" || field === "attributes");
    if (this.isGraphology)
      return this.importer.declareVertex(this.idOf(node.key, index, "key"), this.attributesOf(node));
    // In D3's older files nodes have no id, and links give their positions.
    const { id = index } = node;
    // What is left undefined is no property, which spares a copy.
    node.id = undefined;
    this.importer.declareVertex(this.idOf(id, index, "id"), node);
  }

  private readEdge(edge: Properties, index: number): void {
    const from = this.idOf(edge.source, index, "source");
    const to = this.idOf(edge.target, index, "target");
    edge.source = edge.target = undefined;
    const isGraphology =
      this.isGraphology ??
      (isObject(edge.attributes) && Object.keys(edge).every((field) => GRAPHOLOGY_EDGE_FIELDS.includes(field)));
    if (!isGraphology) return this.importer.declareEdge(from, to, edge);
    // graphology makes up a key of this form for an edge that was given none.
    const id = isId(edge.key) && !String(edge.key).startsWith("geid_") ? edge.key : undefined;
    this.importer.declareEdge(from, to, this.attributesOf(edge), edge.undirected === true ? false : undefined, id);
  }

  private attributesOf({ attributes = {} }: Properties): Properties {
    if (isObject(attributes)) return attributes;
    throw this.importer.error("BAD_VALUE", `"attributes" must be an object, but is ${preview(attributes)}`);
  }

  private idOf(value: unknown, index: number, field: string): Id {
    // graphology turns every id into a string.
    if (typeof value === "string" && this.isGraphology) return idFromText(value);
    if (isId(value)) return value;
    // An array is one of networkx's tuples.
    if (typeof value === "bigint" || Array.isArray(value)) return jsonText(value);
    // D3's simulation replaces the ends of a link with the nodes themselves.
    if (isObject(value) && isId(value.id)) return value.id;
    throw this.importer.error(
      "BAD_VALUE",
      `${this.list}[${index}].${field} must be a string or a number, but is ${preview(value)}`,
    );
  }
}

export async function readJson(text: Text, importer: GraphImporter): Promise<void> {
  const reader = new NodeLinkReader(importer);
  await readMembers(text, importer, reader);
  importer.line ??= 1;
  if (!reader.hasEdges) throw importer.error("BAD_FORMAT", `this is not node-link JSON, which is ${SHAPE}`);
}
