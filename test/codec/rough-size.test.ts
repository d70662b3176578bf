import { expect, test } from "vitest";
import { roughSize } from "../../src/codec/rough-size.js";

const MB = 1e6;
const text = (length: number) => "x".repeat(length);
const list = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const shared = { text: text(MB) };
const parent = { children: [] as object[] };
parent.children = list(1000, () => ({ parent, text: text(1000) }));

test.each<[string, unknown]>([
  ["a string", text(MB)],
  ["a buffer", Buffer.alloc(MB)],
  ["an ArrayBuffer", new ArrayBuffer(MB)],
  ["a Blob", new Blob([Buffer.alloc(MB)])],
  ["numbers", list(MB / 8, (index) => index / 3)],
  ["rows", list(1000, (id) => ({ id, text: text(1000) }))],
  ["pairs laid out flat", list(2048, (index) => (index % 2 ? text(1000) : index))],
  ["lists of lists", list(100, () => list(100, () => ({ text: text(50) })))],
  ["a field after a long list", { rows: list(100, () => ({ tags: [[], []] })), page: { body: { text: text(MB) } } }],
  ["a dictionary", Object.fromEntries(list(1000, (index) => [`key${index}`, text(1000)]))],
  ["a Map", new Map(list(1000, (index) => [index, text(1000)]))],
  ["a Set", new Set(list(1000, (index) => text(1000) + index))],
  ["rows that share one object", list(1000, () => ({ shared }))],
  ["children that point at their parent", parent],
])("a megabyte in %s is measured to within a factor of three", (_, value) => {
  expect(roughSize(value)).toBeGreaterThan(MB / 3);
  expect(roughSize(value)).toBeLessThan(MB * 3);
});

test("small values are small, and nothing makes it throw or run on", () => {
  const endless = (): object => Object.defineProperty({}, "next", { get: endless, enumerable: true });
  const throwing = Object.defineProperty({}, "field", { get: () => expect.unreachable(), enumerable: true });
  for (const value of [undefined, 1, { id: 1, name: "Ada" }, [], endless(), throwing]) {
    expect(roughSize(value)).toBeGreaterThan(0);
    expect(roughSize(value)).toBeLessThan(2000);
  }
});
