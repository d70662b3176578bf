import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { type AnyGraph, readGraph, type ReadGraphOptions } from "millrace/graph";
import { afterAll, expect } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "millrace-graph-files-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

export const pathTo = (name: string) => join(folder, name);

export function save(name: string, content: string | Uint8Array) {
  writeFileSync(pathTo(name), content);
  return pathTo(name);
}

export const read = (name: string, content: string | Uint8Array, options?: ReadGraphOptions) =>
  readGraph(save(name, content), options);

const isEmpty = (properties: unknown) => Object.keys(properties as object).length === 0;

/** Each edge as `[from, to]`, followed by its properties if it has any. */
export const edgesOf = (graph: AnyGraph) =>
  Array.from(graph.edges(), ({ from, to, properties }) =>
    isEmpty(properties) ? [from.id, to.id] : [from.id, to.id, properties],
  );

export const verticesOf = (graph: AnyGraph) =>
  Array.from(graph.vertices(), ({ id, properties }) => (isEmpty(properties) ? [id] : [id, properties]));

/** `whole` with a few stretches replaced by `noise`, or by other stretches of itself. */
export function damagedForms(whole: string, noise: fc.Arbitrary<string>) {
  const copied = fc.nat(whole.length).map((start) => whole.slice(start, start + 30));
  const edit = fc.tuple(fc.nat(whole.length), fc.nat(12), fc.oneof(noise, copied));
  return fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), whole));
}

/** Matches the error for a fault on one line of a file. */
export const faultAt = (line: number | undefined, message: RegExp) =>
  expect.objectContaining({ name: "FileError", line, message: expect.stringMatching(message) });
