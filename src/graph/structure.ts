import { isDeepStrictEqual } from "node:util";
import type { Column } from "./columns.js";
import { IdIndex } from "./id-index.js";
import type { Id } from "./ids.js";
import { sharedInts } from "./shared-memory.js";

/**
 * Neighbours in compressed sparse rows: those of the vertex with index `v` are `neighbors[offsets[v]]` up to, but not
 * including, `neighbors[offsets[v + 1]]`, one for each edge, in the order the edges were added. Do not write to it.
 */
export interface Adjacency {
  readonly offsets: Int32Array;
  readonly neighbors: Int32Array;
}

/** All that defines a structure; the adjacency follows from it. */
export interface EdgeList {
  readonly directed: boolean;
  readonly ids: Column<Id>;
  /** The index of each edge's first end. */
  readonly sources: Int32Array;
  readonly targets: Int32Array;
}

export type Direction = "outgoing" | "incoming";

/** The vertices and edges of a graph without their properties. Graphs that differ only in properties share one. */
export class Structure implements EdgeList {
  readonly directed: boolean;
  readonly ids: Column<Id>;
  readonly sources: Int32Array;
  readonly targets: Int32Array;
  readonly outgoing: Adjacency;
  #incoming: Adjacency | undefined;
  #index: IdIndex | undefined;
  readonly #edgeIndexes: Partial<Record<Direction, Int32Array>> = {};

  /** `index` may know more ids than `parts`, since its builder can go on adding. */
  constructor(parts: EdgeList & Partial<Record<Direction, Adjacency>>, index?: IdIndex) {
    this.directed = parts.directed;
    this.ids = parts.ids;
    this.sources = parts.sources;
    this.targets = parts.targets;
    this.outgoing = parts.outgoing ?? this.group("outgoing");
    this.#incoming = this.directed ? parts.incoming : this.outgoing;
    this.#index = index;
  }

  /** Made on first use: searches, sorts and file writers never ask. */
  get incoming(): Adjacency {
    return (this.#incoming ??= this.group("incoming"));
  }

  /** The adjacencies that between them list every edge at both its ends. */
  get sides(): readonly Adjacency[] {
    return this.directed ? [this.outgoing, this.incoming] : [this.outgoing];
  }

  idAt(index: number): Id {
    return this.ids[index];
  }

  /** The vertex's index, or -1. */
  indexOf(id: Id): number {
    if (!this.#index) {
      this.#index = new IdIndex();
      for (let vertex = 0; vertex < this.ids.length; vertex++) this.#index.intern(this.ids[vertex]);
    }
    const index = this.#index.find(id);
    return index < this.ids.length ? index : -1;
  }

  /** Whether both have the same vertices and edges in the same order, as a graph and its stored copy do. */
  equals(other: Structure): boolean {
    const same = (key: keyof EdgeList): boolean => isDeepStrictEqual(this[key], other[key]);
    return this === other || (same("directed") && same("sources") && same("targets") && same("ids"));
  }

  /** The edge behind each entry of an adjacency's `neighbors`. Made on first use: most algorithms never ask. */
  edgeIndexes(direction: Direction): Int32Array {
    const side = this.directed ? direction : "outgoing";
    return (this.#edgeIndexes[side] ??= this.arrange(side, this[side].offsets, true));
  }

  private ends(direction: Direction): [near: Int32Array, far: Int32Array] {
    return direction === "outgoing" ? [this.sources, this.targets] : [this.targets, this.sources];
  }

  /** A counting sort of the edges. An undirected edge is listed at both ends, and a self-loop once. */
  private group(direction: Direction): Adjacency {
    const [near, far] = this.ends(direction);
    const bothWays = !this.directed;
    const offsets = sharedInts(this.ids.length + 1);
    for (let edge = 0; edge < near.length; edge++) {
      offsets[near[edge] + 1]++;
      if (bothWays && near[edge] !== far[edge]) offsets[far[edge] + 1]++;
    }
    for (let vertex = 1; vertex < offsets.length; vertex++) offsets[vertex] += offsets[vertex - 1];
    return { offsets, neighbors: this.arrange(direction, offsets, false) };
  }

  private arrange(direction: Direction, offsets: Int32Array, asEdges: boolean): Int32Array {
    const [near, far] = this.ends(direction);
    const bothWays = !this.directed;
    const entries = sharedInts(offsets[this.ids.length]);
    const next = offsets.slice();
    for (let edge = 0; edge < near.length; edge++) {
      const from = near[edge];
      const to = far[edge];
      entries[next[from]++] = asEdges ? edge : to;
      if (bothWays && from !== to) entries[next[to]++] = asEdges ? edge : from;
    }
    return entries;
  }
}
