import { execFileSync, spawnSync } from "node:child_process";
import { flow, run } from "millrace";
import { readXlsx, writeXlsx } from "millrace/files";
import { describe, expect, it } from "vitest";
import writeWorkbook from "write-excel-file/node";
import { collect, itemsOf, openCollector, pass, useFolder } from "./support.js";

const file = useFolder();
const PYTHON = "/usr/bin/python3";
const hasOpenpyxl = spawnSync(PYTHON, ["-c", "import openpyxl"]).status === 0;
const python = (script: string) =>
  execFileSync(PYTHON, ["-W", "ignore", "-c", `import datetime, json, openpyxl\n${script}`], { cwd: file(".") });
const column = (values: unknown[]) => values.map((value, n) => ({ n, value }));
async function sheetOf(rows: any[][]) {
  await writeWorkbook(rows).toFile(file("in.xlsx"));
  return file("in.xlsx");
}

describe("writeXlsx", () => {
  it("writes what readXlsx reads back", async () => {
    const texts = ["=1+1", "007", "constructor", "__proto__", " a\r\n\tb ", "_x0041_", "_x0041\x01", "\x85\ufffd😀<&"];
    const times = Array.from({ length: 300 }, (_, n) => new Date(1.7e12 + n * 61_000 + (n % 2) * n));
    const rows = column([...texts, ...times, new Date("2020-01-01T23:59:59.999Z"), 0.1, -1e21, true, false, null]);
    await collect(writeXlsx(file("out.xlsx"), { sheet: "Data" }), rows);
    expect(await itemsOf(readXlsx(file("out.xlsx"), { sheet: "Data" }))).toEqual(rows);
  });

  it("writes as text what Excel would change", async () => {
    await collect(writeXlsx(file("out.xlsx")), column([5n, 10n ** 15n + 1n, NaN, new Date("1899-01-01"), { a: 1 }]));
    const values = (await itemsOf(readXlsx(file("out.xlsx"), { header: true }))).map(({ value }) => value);
    expect(values).toEqual([5, "1000000000000001", "NaN", "1899-01-01T00:00:00.000Z", '{"a":1}']);
  });

  it("refuses a row with too long a text, and stops at a sheet's limits", async () => {
    await expect(collect(writeXlsx(file("out")), column(["x".repeat(32_768)]))).rejects.toThrow("a cell holds 32767");
    const collection = await openCollector(writeXlsx(file("out")));
    for (let row = 1; row < 1_048_576; row++) void collection.add({ a: null });
    expect(() => collection.add({ a: null })).toThrow("a sheet holds at most 1048576 rows");
    await collection.abort!();
  });
});

describe("readXlsx", () => {
  it("finds the table under a title, and numbers bad rows as the sheet does", async () => {
    const table = [
      ["item", "count", "count"],
      ["tea", 2, 3],
      [],
      ["item", "count", "count"],
      ["milk", 4],
      ["Total", 6],
    ];
    const path = await sheetOf([[], [null, "Stock in May"], [], ...table.map((row) => [null, ...row])]);
    const { items, cursors } = await pass(readXlsx(path));
    expect(items).toEqual([
      { item: "tea", count: 2, count_2: 3 },
      { bad: ["item", "count", "count"], code: "BAD_ROW", line: 7 },
      { item: "milk", count: 4, count_2: null },
      { bad: ["Total", 6, null], code: "BAD_ROW", line: 9 },
    ]);
    expect(await itemsOf(readXlsx(path), cursors[1]())).toEqual(items.slice(2));
    expect(await itemsOf(readXlsx(path, { totals: "skip" }))).toEqual(items.slice(0, 3));
    expect((await itemsOf(readXlsx(path, { totals: "keep" })))[3]).toMatchObject({ item: "Total" });
  });

  it("loses no first row of a sheet with no header", async () => {
    const path = await sheetOf([1, 2, 3].map((n) => [n * 1.5, n * 7.25]));
    await expect(itemsOf(readXlsx(path))).rejects.toThrow("seems to have no header");
    expect((await itemsOf(readXlsx(path, { columns: ["x", "y"] })))[0]).toEqual({ x: 1.5, y: 7.25 });
  });

  it("keeps an empty first column that has been named", async () => {
    const path = await sheetOf([[null, "a"]]);
    expect(await itemsOf(readXlsx(path, { columns: ["x", "y"] }))).toEqual([{ x: null, y: "a" }]);
  });

  it("does not take a cover page for the table", async () => {
    const cover = { sheet: "Cover", data: [["Report"], ["for May"]] };
    const table = { sheet: "Data", data: [["n"], [5], [7]] };
    await writeWorkbook([cover, table]).toFile(file("in.xlsx"));
    await expect(itemsOf(readXlsx(file("in.xlsx")))).rejects.toThrow("Set `sheet` to one of 'Cover', 'Data'");
    expect(await itemsOf(readXlsx(file("in.xlsx"), { sheet: "Data" }))).toEqual([{ n: 5 }, { n: 7 }]);
    await writeWorkbook([table, cover]).toFile(file("in.xlsx"));
    expect(await itemsOf(readXlsx(file("in.xlsx")))).toHaveLength(2);
  });

  it("names the sheets that there are, and a file that is no workbook", async () => {
    await expect(itemsOf(readXlsx(await sheetOf([]), { sheet: "May" }))).rejects.toThrow(/in.xlsx: .*May.*Sheet1/);
    expect(await itemsOf(readXlsx(file("in.xlsx")))).toEqual([]);
    await expect(itemsOf(readXlsx(file("text", "a,b\n")))).rejects.toMatchObject({ code: "READ_FAILED" });
  });
});

describe.skipIf(!hasOpenpyxl)("with Debian's python3-openpyxl", () => {
  it("reads what writeXlsx wrote, with the same types", async () => {
    await collect(writeXlsx(file("out.xlsx")), column(["=1+1", "007", "toString", 1.5, true, new Date(1.7e12)]));
    const cells = "[[c.value, c.data_type] for c in openpyxl.load_workbook('out.xlsx').active['B']]";
    expect(JSON.parse(python(`print(json.dumps(${cells}, default=str))`).toString()).join(" ")).toBe(
      "value,s =1+1,s 007,s toString,s 1.5,n true,b 2023-11-14 22:13:20,d",
    );
  });

  it("writes error cells, which readXlsx gives as their text", async () => {
    python(`book = openpyxl.Workbook()
for row in [['item', 'price'], ['é <c t="e">', '#N/A'], ['milk', None], ['#REF!', '#DIV/0!']]: book.active.append(row)
assert book.active['B2'].data_type == 'e'
book.save('in.xlsx')`);
    expect(await itemsOf(readXlsx(file("in.xlsx")))).toEqual([
      { item: 'é <c t="e">', price: "#N/A" },
      { item: "milk", price: null },
      { item: "#REF!", price: "#DIV/0!" },
    ]);
  });

  it("writes what readXlsx reads", async () => {
    python(`book = openpyxl.Workbook()
sheet = book.create_sheet('Second')
sheet.append(['zip', 'at', 'ok'])
for minute in range(60): sheet.append(['007', datetime.datetime(2024, 2, 29, 10, minute, 0, minute % 4 * 333000), True])
book.save('in.xlsx')`);
    expect(await itemsOf(readXlsx(file("in.xlsx"), { sheet: 2 }))).toEqual(
      Array.from({ length: 60 }, (_, minute) => ({
        zip: "007",
        at: new Date(Date.UTC(2024, 1, 29, 10, minute, 0, (minute % 4) * 333)),
        ok: true,
      })),
    );
  });
});

it("copies a sheet whole after interruptions", async () => {
  const rows = column(Array.from({ length: 1500 }, (_, n) => new Date(n * 1000)));
  await collect(writeXlsx(file("in.xlsx")), rows);
  function copy(stopAt?: number) {
    const controller = new AbortController();
    const step = flow<any>("row").step("pass", (row) => (row.n === stopAt && controller.abort(), row));
    const job = flow("copy").mapJoin(() => readXlsx(file("in.xlsx")), step, { into: writeXlsx(file("out.xlsx")) });
    return run(job, undefined, { journal: file("run.db"), signal: controller.signal });
  }
  for (const stopAt of [10, 1200]) await expect(copy(stopAt)).rejects.toMatchObject({ code: "CANCELLED" });
  await copy();
  expect(await itemsOf(readXlsx(file("out.xlsx")))).toEqual(rows);
});
