import { preview } from "../../errors/message.js";
import { type PropertyType, emptyProperties, XmlReader, type XmlElement } from "./xml-reader.js";

interface Key extends PropertyType {
  /** What it is for: `node`, `edge`, `graph` or `all`, among others. */
  readonly domain: string;
  /** Whether its data is yEd's drawing, not a value. */
  readonly isDrawing: boolean;
}

const EDGE_DEFAULTS = new Map(Object.entries({ directed: true, undirected: false }));
const BOOLEANS = new Map(Object.entries({ true: true, false: false, 1: true, 0: false }));
const ITEMS = ["node", "edge"];
const PORTS = ["sourceport", "targetport"];
const GEOMETRY = ["x", "y", "width", "height"];

/** Data may hold XML of any other kind. */
function isInData({ parent }: XmlElement): boolean {
  return parent !== undefined && (parent.name === "data" || isInData(parent));
}

/** GraphML, with the labels and positions that yEd keeps in its drawing. Nested graphs are flattened. */
export class GraphmlReader extends XmlReader {
  private readonly keys = new Map<string, Key>();
  private readonly defaults: Record<string, Key[]> = { node: [], edge: [], graph: [] };
  private readonly graphProperties = emptyProperties();
  /** The direction of edges in each open graph, innermost last. */
  private readonly directions: boolean[] = [];

  open(element: XmlElement): void {
    const { name, attributes, parent } = element;
    if (name === "key" && parent?.name === "graphml") {
      const id = this.required(element, "id");
      this.keys.set(id, {
        name: attributes["attr.name"] ?? id,
        type: attributes["attr.type"]?.toLowerCase() ?? "string",
        domain: attributes.for ?? "all",
        isDrawing: attributes["yfiles.type"] !== undefined,
      });
    } else if (name === "graph") {
      this.directions.push(this.choice(element, "edgedefault", EDGE_DEFAULTS) ?? this.directions.at(-1) ?? true);
      this.importer.directed = this.directions[0];
    } else if (parent?.name === "graph") {
      if (ITEMS.includes(name)) {
        const properties = this.openItem(element);
        for (const key of PORTS) if (attributes[key] !== undefined) properties[key] = attributes[key];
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
    const key = this.keys.get(this.required(declaring, "id"));
    // yEd gives keys an empty default.
    if (!key || key.isDrawing || text === "") return;
    key.fallback = this.typed(key, text);
    for (const [domain, keys] of Object.entries(this.defaults))
      if (key.domain === domain || key.domain === "all") keys.push(key);
  }

  private readData(element: XmlElement): void {
    const id = this.required(element, "key");
    const key = this.keys.get(id);
    if (!key) throw this.importer.error("BAD_FORMAT", `no <key> above declares ${preview(id)}`);
    const value = key.isDrawing ? undefined : this.typed(key, element.text);
    if (value === undefined) return;
    const item = this.items.at(-1);
    const { name, attributes } = element.parent!;
    if (!item) this.graphProperties[key.name] = value;
    else if (item.element === element.parent) item.properties[key.name] = value;
    // A port or a nested graph is no vertex, so its data goes to the node around it.
    else item.properties[`${attributes.name ?? name}.${key.name}`] = value;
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
