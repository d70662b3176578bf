import { deepStrictEqual } from "node:assert";
import fc from "fast-check";
import { readJsonl } from "millrace/files";
import { expect, it } from "vitest";
import { itemsFromChunks, seeded } from "./support.js";

const read = (lines: string[]) =>
  itemsFromChunks(readJsonl("-"), Buffer.from(["0", ...lines, ""].join("\r\n")), [65_536]).then((items) =>
    items.slice(1),
  );

const digits = (maxLength) => fc.string({ unit: fc.constantFrom(..."01599"), minLength: 1, maxLength, size: "max" });
const sign = fc.constantFrom("", "-");
const gap = fc.constantFrom("", "", "", "", " ");

it("reads lines that are valid or nearly so, as JSON.parse does", () => {
  const key = fc.constantFrom("a", "a", "ab", "b", "é", "1", "__proto__", "", 'q\\"');
  const { json } = fc.letrec<{ json: string }>((tie) => ({
    json: fc.oneof(
      { maxDepth: 3, depthSize: "max" },
      fc.oneof(
        fc.constantFrom(...String.raw`1 -0 1.50 1e3 true false null "" "x" "}" "€" "\n" "\""`.split(" ")),
        fc.tuple(sign, digits(9), digits(12)).map(([sign, whole, part]) => `${sign}${Number(whole)}.${part}`),
      ),
      fc.tuple(fc.array(tie("json"), { maxLength: 3 }), gap).map(([items, gap]) => `[${items.join(`,${gap}`)}${gap}]`),
      fc
        .tuple(fc.array(fc.tuple(key, tie("json")), { maxLength: 3 }), gap)
        .map(([members, gap]) => `{${members.map(([key, value]) => `"${key}":${gap}${value}`).join(",")}}`),
    ),
  }));
  const edit = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom("", ...'{}[],:"\\-.0e \t'));
  const lines = fc.array(fc.tuple(json, edit), { minLength: 10, maxLength: 10 }).map((cases) =>
    cases.flatMap(([line, [place, removed, added]]) => {
      const at = place % line.length;
      return [line, line, `${line.slice(0, at)}${added}${line.slice(at + removed)}`];
    }),
  );
  const parse = (line, index) => {
    try {
      return line.trim() === "" ? [] : [JSON.parse(line)];
    } catch {
      return [{ bad: line, code: "BAD_ROW", line: index + 2 }];
    }
  };
  return fc.assert(
    fc.asyncProperty(lines, async (lines) => {
      // Taking out a point can leave an integer that JSON.parse would round.
      const comparable = lines.filter((line) => !/\d{16}/.test(line));
      deepStrictEqual(await read(comparable), comparable.flatMap(parse));
    }),
    seeded(300),
  );
});

it("keeps every digit of an integer, and leaves text and fractions alone", () => {
  const integer = fc.oneof(
    fc.tuple(sign, digits(24)).map(([sign, digits]) => BigInt(sign + digits)),
    fc.bigInt(2n ** 53n - 3n, 2n ** 53n + 3n),
  );
  const before = fc.string({ unit: fc.constantFrom(...'x1\\"') });
  return fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(integer, before)), async (cases) => {
      const lines = cases.map(([n, text]) => `{"s":${JSON.stringify(text + n)},"n":[${n}],"f":${n}.5}`);
      const exact = (n) => (Number.isSafeInteger(Number(n)) ? Number(n) : n);
      const rows = cases.map(([n, text]) => ({ s: text + n, n: [exact(n)], f: Number(`${n}.5`) }));
      deepStrictEqual(await read(lines), rows);
      deepStrictEqual(
        await read(cases.map(([n, text]) => `${" ".repeat(text.length)}[${n}]`)),
        rows.map(({ n }) => n),
      );
    }),
    seeded(100),
  );
});

it("reads a value of any depth", async () => {
  let [value] = await read([`${"[".repeat(20_000)}12345678901234567890${"]".repeat(20_000)}`]);
  for (let depth = 0; depth < 20_000; depth++) value = value[0];
  expect(value).toBe(12345678901234567890n);
});
