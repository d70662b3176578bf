import { Socket } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { MessageChannel, receiveMessageOnPort } from "node:worker_threads";
import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import {
  decode,
  decodeMessage,
  encode,
  encodeMessage,
  portableError,
  revive,
  snapshot,
} from "../../src/codec/codec.js";
import { copy } from "../../src/codec/copy.js";
import { registerErrorClasses } from "../../src/codec/error-classes.js";
import { registerType } from "../../src/codec/types.js";
import { FlowError } from "../../src/errors/flow-error.js";

function post(value: unknown): any {
  const { port1, port2 } = new MessageChannel();
  const message = encodeMessage(value);
  port1.postMessage(message, message.transfer);
  const received = receiveMessageOnPort(port2)!.message;
  port1.close();
  return decodeMessage(received);
}
const store = (value: unknown): any => decode(encode(value));

const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.array(fc.integer({ min: 0, max: 0xffff })).map((units) => String.fromCharCode(...units)),
  fc.constantFrom("__proto__", "constructor", "hasOwnProperty", "toJSON", "\ufeffa", "\ud800", "0", "", "then"),
);
const anything = fc.anything({
  key: text,
  values: [text, fc.double(), fc.maxSafeInteger(), fc.bigInt(), fc.boolean(), fc.constantFrom(null, undefined, -0)],
  withMap: true,
  withSet: true,
  withNullPrototype: true,
  withSparseArray: true,
  withTypedArray: true,
  maxDepth: 4,
});

class QuotaError extends RangeError {
  override name = "QuotaError";
  #left: number;
  constructor(left: number) {
    super("over quota", { cause: new TypeError("inner") });
    this.#left = left;
  }
  get left() {
    return this.#left;
  }
}
registerErrorClasses({ QuotaError, other: 1 });

describe.each([
  ["stored", store],
  ["sent to a thread", post],
  ["revived from a snapshot", (value: unknown): any => revive(snapshot(value))],
  ["copied", copy as (value: unknown) => any],
])("a value that is %s", (_, travel) => {
  it("arrives as it left", () => {
    fc.assert(
      fc.property(anything, (value) => isDeepStrictEqual(travel(value), value)),
      { seed: 1, numRuns: 1500 },
    );
  });

  it.each([
    ["a date", new Date(-1.5e12)],
    ["a pattern", Object.assign(/a\/b/giu, { lastIndex: 2 })],
    ["a match, which is an array with named properties", /(?<x>b)/.exec("abc")],
    ["holes and named properties in equal number", Object.assign(new Array(2), { 0: 1, extra: 2 })],
    ["a huge sparse array", Object.assign([], { 4_000_000_000: 1 })],
    ["a view at an offset", new DataView(new Uint8Array([1, 2, 3, 4]).buffer, 1, 2)],
    ["an ArrayBuffer", new Uint8Array([1, 2]).buffer],
    ["large binary values", [Buffer.alloc(2_000_000, 7), new Float64Array(50_000).fill(0.5).subarray(3)]],
    ["a dictionary", Object.fromEntries(Array.from({ length: 70_000 }, (_, n) => [`k${n}`, n]))],
    ["records of many shapes", Array.from({ length: 900 }, (_, n) => ({ [`k${n % 300}`]: { [`j${n % 7}`]: n } }))],
    ["a long string with a byte order mark", `\ufeff${"é😀".repeat(9000)}`],
  ])("can be %s", (_, value) => {
    expect(isDeepStrictEqual(travel(value), value)).toBe(true);
  });

  it.each([0, 3, 300, 40_000])("keeps the properties added to %i binary elements", (length) => {
    const binaries = () => [Buffer.alloc(length), new Float32Array(length), new ArrayBuffer(length)];
    for (const added of [
      { unit: "m", shape: [length, 1] },
      { "odd key": 1 },
      { é: "a\n  b: c", failure: new Error("x\n  y: z") },
    ]) {
      for (const binary of binaries()) {
        const value = Object.assign(binary, added);
        const [arrived, shape] = travel([value, added.shape]);
        expect(isDeepStrictEqual(arrived, value)).toBe(true);
        expect(arrived.shape).toBe(shape);
      }
    }
  });

  it("lists no key for each element of a long array with a property", () => {
    const samples = Object.assign(new Uint8Array(100_000), { rate: 44_100 });
    const listings = [vi.spyOn(Object, "keys"), vi.spyOn(Object, "values")];
    expect(travel(samples).rate).toBe(44_100);
    const listed = listings.flatMap((listing) => listing.mock.calls.flat());
    vi.restoreAllMocks();
    expect(listed.includes(samples)).toBe(false);
  });

  it("can be an invalid date", () => {
    expect(travel(new Date(NaN)).getTime()).toBeNaN();
  });

  it("keeps cycles and shared references", () => {
    const shared = Array.from({ length: 50 }, (_, n) => [{ n }, new Date(n), Buffer.from([n]), new Set([n])][n % 4]);
    const value: any = { shared, again: [...shared], map: new Map([[shared[0], shared[1]]]) };
    value.self = value;
    const arrived = travel(value);
    expect(arrived.self).toBe(arrived);
    expect(arrived.again.every((each: unknown, n: number) => each === arrived.shared[n])).toBe(true);
    expect(arrived.map.get(arrived.shared[0])).toBe(arrived.shared[1]);
    expect(arrived.shared.some((each: any) => shared.includes(each))).toBe(false);
  });

  it("keeps a __proto__ key as a key", () => {
    const arrived = travel(JSON.parse('{"__proto__":{"admin":true}}'));
    expect(arrived.admin).toBeUndefined();
    expect(Object.entries(arrived)).toEqual([["__proto__", { admin: true }]]);
  });

  it("has bytes of its own", () => {
    const bytes = Buffer.from("abcd");
    const [first, second] = travel([bytes, bytes.subarray(0)]);
    first.fill(0);
    expect([bytes.toString(), second.toString()]).toEqual(["abcd", "abcd"]);
  });

  it.each([
    new QuotaError(3),
    new AggregateError([new SyntaxError("a")], "several"),
    new DOMException("stopped", "AbortError"),
    new FlowError("TIMEOUT", "late", { node: "a/b", attempts: 2, cause: "why" }),
    Object.assign(new Error("no file"), { code: "ENOENT", detail: { at: new Date(0) } }),
  ])("keeps the class and fields of $name", (error: any) => {
    const arrived = travel(error);
    expect(arrived).not.toBe(error);
    expect(arrived.constructor).toBe(error.constructor);
    expect(Object.keys(arrived)).toEqual(Object.keys(error));
    for (const key of ["name", "message", "stack", "cause", "code", "errors", "left", "node", "detail"]) {
      expect(arrived[key]).toEqual(error[key]);
    }
  });
});

function nested(levels: number, wrap = (inner: unknown): unknown => ({ inner })) {
  let value: unknown = 1n;
  for (let level = 0; level < levels; level++) value = wrap(value);
  return value;
}

describe("the codec", () => {
  it.each([
    [{ user: { socket: new Socket() } }, "value.user.socket", "an instance of Socket"],
    [[1, { "on done": () => {} }], 'value[1]["on done"]', "a function"],
    [new Map([["k", [Symbol("s")]]]), 'value.get("k")[0]', "a symbol"],
    [new Map([[new URL("http://a.test"), 1]]), "value.keys()[0]", "a URL"],
    [new Set([1, Promise.resolve()]), "value.values()[1]", "a promise"],
    [{ a: { [Symbol("s")]: 1 } }, "value.a", "an object with the key Symbol(s)"],
    [Object.assign(new Date(), { zone: "CET" }), "value.zone", "a property added"],
    [{ list: new (class Rows extends Array {})() }, "value.list", "an instance of Rows"],
    [{ n: Object(1) }, "value.n", "an instance of Number"],
    [Object.assign(new Error("x"), { socket: new Socket() }), "value.socket", "an instance of Socket"],
    [Object.defineProperty({}, "a", { enumerable: true, get: () => JSON.parse("") }), "value.a", "a value that threw"],
  ])("refuses case %# with its path", (value, path, what) => {
    const expected = { code: "NOT_SERIALIZABLE", path, message: expect.stringContaining(`${path} is ${what}`) };
    expect(() => encode(value)).toThrow(expect.objectContaining(expected));
  });

  it("takes 1,000 levels of nesting and refuses more", () => {
    for (const wrap of [undefined, (inner: unknown) => new Map([[1, inner]]), (inner: unknown) => [inner]]) {
      expect(encode(store(nested(1000, wrap)))).toEqual(encode(post(nested(1000, wrap))));
      expect(() => encode(nested(1001, wrap))).toThrow("nested more than 1000 levels deep");
    }
  });

  it("returns bytes that stay valid and hold no large buffer", () => {
    encode(Buffer.alloc(500_000));
    const first = encode({ n: 1 });
    for (let n = 0; n < 50_000; n++) encode({ n });
    expect(decode(first)).toEqual({ n: 1 });
    expect(first.buffer.byteLength).toBeLessThanOrEqual(Buffer.poolSize);
  });

  it("reads the bytes that the first release wrote", () => {
    const row = { n: -0, big: 2n ** 70n, at: new Date(1e12), bytes: Buffer.from("hi"), none: undefined };
    const value = [row, row, new Map([["\ud800", new Set([1.5])]]), new Int16Array([-2])];
    expect(
      decode(
        Buffer.from(
          "ksGUhaFuksEBo2JpZ5PBArYxMTgwNTkxNjIwNzE3NDExMzAzNDI0omF0k8EHy0JtGpSiAAAApWJ5dGVzlMELAMQCaGmkbm9uZdQAAJPBAAGUwQmTwQPEAgDYk8EKyz/4AAAAAAAAlMELBcQC/v8=",
          "base64",
        ),
      ),
    ).toStrictEqual(value);
  });

  it("shares shared memory between threads, and stores its content", () => {
    const counts = new Int32Array(new SharedArrayBuffer(16), 4, 2);
    const [sent, stored] = [post({ counts }).counts, store(counts)];
    counts[1] = 9;
    expect([[...sent], [...stored]]).toEqual([
      [0, 9],
      [0, 0],
    ]);
    expect(stored.buffer).toBeInstanceOf(SharedArrayBuffer);
  });

  it("moves a message port to a thread, and refuses to store one", () => {
    const { port1, port2 } = new MessageChannel();
    expect(() => encode({ port1 })).toThrow("value.port1 is an instance of MessagePort");
    post({ port1 }).port1.postMessage("hello");
    expect(receiveMessageOnPort(port2)?.message).toBe("hello");
    port2.close();
  });

  it("revives a snapshot as it was, however often", () => {
    const value = { rows: [{ n: 1 }], at: new Date(0), bytes: Buffer.from("a") };
    for (const given of [value, value.rows]) {
      const [taken, expected] = [snapshot(given), copy(given)];
      for (const each of [given, revive(taken)] as any[]) {
        (each.rows ?? each)[0].n++;
        each.bytes?.fill(0);
      }
      expect(revive(taken)).toEqual(expected);
    }
  });

  it("carries a registered type", () => {
    class Box {
      constructor(public content: unknown) {}
    }
    registerType({ name: "Box", Class: Box, toData: (box) => [box.content], fromData: ([held]) => new Box(held) });
    const box = new Box(new Date(5));
    const arrived = store([box, box, box.content]);
    expect(arrived[0]).toStrictEqual(box);
    expect(arrived[1]).toBe(arrived[0]);
    expect(arrived[2]).toBe(arrived[0].content);
    box.content = box;
    expect(() => encode(box)).toThrow("Remove the cycle");
  });

  it("gives an error of an unknown class its nearest known one", () => {
    class HttpError extends TypeError {}
    HttpError.prototype.name = "HttpError";
    const arrived = store(new HttpError("bad"));
    expect([arrived.constructor, arrived.name]).toEqual([TypeError, "HttpError"]);
  });

  it("describes the parts of a thrown error that cannot travel", () => {
    const [socket, shared] = [new Socket(), { n: 1 }];
    const error = Object.assign(new Error("reset"), { request: { socket, retry() {} }, socket, a: shared, b: shared });
    const arrived = store(portableError(error));
    expect(arrived).toMatchObject({ message: "reset", request: { socket: "[Socket]", retry: "[Function retry]" } });
    expect([arrived.socket, arrived.b]).toEqual(["[Socket]", shared]);

    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    for (const thrown of [proxy, nested(5000), Symbol("s"), { [Symbol("s")]: socket }])
      expect(() => encode(portableError(thrown))).not.toThrow();
  });
});

describe("copy", () => {
  it("shares what is not the codec's", () => {
    const value = { socket: new Socket(), fn: () => {}, memory: new Int32Array(new SharedArrayBuffer(4)) };
    const copied = copy(value);
    for (const key of ["socket", "fn", "memory"] as const) expect(copied[key]).toBe(value[key]);
  });

  it("needs no stack for depth", () => {
    let levels = 0;
    for (let at: any = copy(nested(200_000)); typeof at === "object"; at = at.inner) levels++;
    expect(levels).toBe(200_000);
  });
});

it("takes no memory for the holes of a sparse array", () => {
  const sparse = Object.assign([], { 30_000_000: 1 });
  const before = process.memoryUsage().heapUsed;
  const copies = [store(sparse), copy(sparse)];
  expect(process.memoryUsage().heapUsed - before).toBeLessThan(50e6);
  for (const each of copies) expect([each.length, Object.entries(each)]).toEqual([30_000_001, [["30000000", 1]]]);
});
