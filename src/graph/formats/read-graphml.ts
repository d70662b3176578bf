import { preview } from "../../errors/message.js";
import { parseJson } from "../../text/json-exact.js";
import { type PropertyType, emptyProperties, XmlReader, type XmlElement } from "./xml-reader.js";

interface Key extends PropertyType {
  /** What it is for: `node`, `edge`, `graph` or `all`, among others. */
  readonly domain: string;
  /** Whether its data is yEd's drawing, not a value. */
  readonly isDrawing: boolean;
  /** Whether its data is a JSON array, as Neo4j writes lists. */
  readonly isList: boolean;
}

const EDGE_DEFAULTS = new Map(Object.entries({ directed: true, undirected: false }));
const BOOLEANS = new Map(Object.entries({ true: true, false: false, 1: true, 0: false }));
const ITEMS = ["node", "edge"];
/** Attributes of nodes and edges that are kept as text. The last two are Neo4j's. */
const TEXT_ATTRIBUTES = ["sourceport", "targetport", "labels", "label"];
const GEOMETRY = ["x", "y", "width", "height"];

/** Data may hold XML of any other kind. */
function isInData({ parent }: XmlElement): boolean {
  return parent !== undefined && (parent.name === "data" || isInData(parent));
}

/** GraphML, with the labels and positions that yEd keeps in its drawing. Nested graphs are flattened. */
export class GraphmlReader extends XmlReader {
  /** By id. Neo4j declares one id twice if both nodes and edges have that property. */
  private readonly keys = new Map<string, Key[]>();
  /** The ids that data has used without a declaration. */
  private readonly undeclared = new Set<string>();
  private readonly defaults: Record<string, Key[]> = { node: [], edge: [], graph: [] };
  private readonly graphProperties = emptyProperties();
  /** The direction of edges in each open graph, innermost last. */
  private readonly directions: boolean[] = [];

  open(element: XmlElement): void {
    const { name, attributes, parent } = element;
    if (name === "key" && parent?.name === "graphml") {
      const id = this.required(element, "id");
      if (this.undeclared.has(id)) {
        throw this.importer.error(
          "BAD_FORMAT",
          `the key ${preview(id)} is used above. Move its <key> before the <graph>`,
        );
      }
      const key = {
        name: attributes["attr.name"] ?? id,
        type: attributes["attr.type"]?.toLowerCase() ?? "string",
        domain: attributes.for ?? "all",
        isDrawing: attributes["yfiles.type"] !== undefined,
        isList: attributes["attr.list"] !== undefined,
      };
      this.keys.set(id, [key, ...(this.keys.get(id) ?? [])]);
    } else if (name === "graph") {
      this.directions.push(this.choice(element, "edgedefault", EDGE_DEFAULTS) ?? this.directions.at(-1) ?? true);
      this.importer.directed = this.directions[0];
    } else if (parent?.name === "graph") {
      if (ITEMS.includes(name)) {
        const properties = this.openItem(element);
        for (const key of TEXT_ATTRIBUTES) if (attributes[key] !== undefined) properties[key] = attributes[key];
      }
      if (name === "hyperedge")
        throw this.importer.error("BAD_FORMAT", "a graph cannot hold a hyperedge. Replace it with a node and edges");
    } else if (name === "port") this.append("ports", this.required(element, "name"));
    else if (ITEMS.includes(name) && !isInData(element)) {
      throw this.importer.error("BAD_FORMAT", `<${name}> must be directly inside a <graph>`);
    }
  }

  close(element: XmlElement): void {
    const { name, parent } = element;
    if (name === "data") this.readData(element);
    else if (name === "node") this.closeItem(element, this.defaults.node, undefined);
    else if (name === "edge") {
      const directed = this.choice(element, "directed", BOOLEANS) ?? this.directions.at(-1);
      this.closeItem(element, this.defaults.edge, directed === this.importer.directed ? undefined : directed);
    } else if (name === "graph") this.directions.pop();
    else if (name === "default" && parent?.name === "key") this.readDefault(parent, element.text);
    else if (parent) this.readDrawing(element);
    else {
      for (const { name, fallback } of this.defaults.graph) this.graphProperties[name] ??= fallback;
      this.importer.builder.setProperties(this.graphProperties);
    }
  }

  private readDefault(declaring: XmlElement, text: string): void {
    const key = this.keys.get(this.required(declaring, "id"))?.[0];
    // yEd gives keys an empty default.
    if (!key || key.isDrawing || text === "") return;
    key.fallback = this.typed(key, text);
    for (const [domain, keys] of Object.entries(this.defaults))
      if (key.domain === domain || key.domain === "all") keys.push(key);
  }

  private readData(element: XmlElement): void {
    const key = this.keyOf(element);
    const value = key.isDrawing ? undefined : key.isList ? this.list(key, element.text) : this.typed(key, element.text);
    if (value === undefined) return;
    const item = this.items.at(-1);
    const { name, attributes } = element.parent!;
    if (!item) this.graphProperties[key.name] = value;
    else if (item.element === element.parent) item.properties[key.name] = value;
    // A port or a nested graph is no vertex, so its data goes to the node around it.
    else item.properties[`${attributes.name ?? name}.${key.name}`] = value;
  }

  /** Neo4j leaves keys undeclared. Their data is text, under the key's id. */
  private keyOf(data: XmlElement): Key {
    const id = this.required(data, "key");
    const keys = this.keys.get(id);
    if (keys) return keys.find(({ domain }) => domain === data.parent!.name) ?? keys[0];
    this.undeclared.add(id);
    return { name: id, type: "string", domain: "all", isDrawing: false, isList: false };
  }

  private list({ name }: Key, text: string): unknown {
    try {
      return text.trim() === "" ? undefined : parseJson(text);
    } catch (error) {
      throw this.importer.error("BAD_VALUE", `${name} is declared as a list, but is ${preview(text)}`, error);
    }
  }

  private readDrawing({ name, attributes, text }: XmlElement): void {
    const properties = this.items.at(-1)?.properties;
    if (!properties) return;
    if (name === "NodeLabel" || name === "EdgeLabel") {
      if (text.trim() !== "") properties.label ??= text.trim();
    } else if (name === "Geometry") {
      for (const name of GEOMETRY) properties[name] ??= this.typed({ name, type: "double" }, attributes[name] ?? "");
    }
  }
}
