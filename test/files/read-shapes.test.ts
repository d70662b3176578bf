import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { readCsv } from "millrace/files";
import { describe, expect, it } from "vitest";
import { itemsOf, pass, seeded, useFolder } from "./support.js";

const file = useFolder();
async function read(content, options = {}) {
  const logs: string[] = [];
  const { items, errors } = await pass(readCsv(file("in.csv", content), options), undefined, {
    log: (m) => logs.push(m),
  });
  return { items, errors, logs };
}
const rowsIn = async (content, options = {}) => (await read(content, options)).items;

const body = "1,Lund,9.5\n2,Ystad,7\n3,Kalmar,8\n";
const table = `id,town,score\n${body}`;
const rows = [
  { id: "1", town: "Lund", score: "9.5" },
  { id: "2", town: "Ystad", score: "7" },
  { id: "3", town: "Kalmar", score: "8" },
];

describe("what stands above the rows", () => {
  it.each([
    "Scores\n",
    "Scores of the year\n\n",
    "Scores,,\n,,\n",
    "Scores,,\nby town,,\n",
    ",Scores,\n",
    "# From: the shop\n# On: 1 May, 2024\n",
    "# made by hand, in Lund, in May\n",
    "Scores, by town, 2024\n",
    "Scores,2024-05-01,page 1\n",
    "Exported by:,Ann,Lee\n",
    "Scores,Towns,Sweden\n\n",
    '"Scores, by town"\n',
    "Made by,Ann\nMade on,2024-05-01\n",
  ])("is skipped, and logged once: %j", async (title) => {
    const { items, logs } = await read(title + table);
    expect(items).toEqual(rows);
    expect(logs).toEqual([expect.stringContaining("in.csv: skipped the title or comments")]);
  });

  it("is skipped above a table of text, or one with another delimiter", async () => {
    expect(await rowsIn("Staff list,\nname,town\nAnn,Lund\nBo,Ystad\n")).toHaveLength(2);
    expect(await rowsIn(`Scores, 2024\n${table.replaceAll(",", ";")}`)).toEqual(rows);
  });

  it("may be a header that is written as a comment, or units below the header", async () => {
    expect((await rowsIn(`# a run\n#${table}`)).map(Object.values)).toEqual(rows.map(Object.values));
    expect(await read(`id,town,score\n,,(points)\n${body}`)).toMatchObject({
      items: rows,
      logs: [expect.stringContaining("units")],
    });
  });

  it.each([",,-", ",,$", ",,KG/ha"])("may be the units %j, also with nobody to log them", async (units) => {
    expect(await itemsOf(readCsv(file("in.csv", `id,town,score\n${units}\n${body}`)))).toEqual(rows);
  });

  it.each(["Sales report,,,\n,,,\n", "Details,Values,,\n"])("is skipped above years: %j", async (title) => {
    const years = "land,2019,2020,2021\nSE,5.5,6,7\nNO,7,8,9\n";
    expect(await rowsIn(title + years)).toEqual(await rowsIn(years));
  });

  it.each(["\n", '""\n'])("is found above a single column, before the empty row %j", async (gap) => {
    expect(await rowsIn(`Sales report\n${gap}id\n7\n8\n`)).toEqual([{ id: "7" }, { id: "8" }]);
    const towns = `Sales report\n${gap}Town\nLund\nYstad\n`;
    await expect(read(towns)).rejects.toThrow(/may be a title.*`skipLines: 2`/);
    expect(await rowsIn(towns, { skipLines: 2 })).toEqual([{ Town: "Lund" }, { Town: "Ystad" }]);
  });

  it.each([
    ["Staff list,May 2024\n", "Name,Town\nAnn,Lund\nBo,Ystad\n", 1],
    ["Exported:,2024-05-01\nOwner:,Ann\n", "Name,Town\nAnn,Lund\nBo,Ystad\n", 2],
    ["Customers\n", "email\na@example.com\nb@example.com\n", 1],
  ])("is refused above the usual names of columns: %j", async (title, rest, skipLines) => {
    await expect(read(title + rest)).rejects.toThrow(`\`skipLines: ${skipLines}\` to skip it`);
    expect(await rowsIn(title + rest, { skipLines })).toEqual(await rowsIn(rest));
  });

  it("is refused if it may group two columns", async () => {
    await expect(read("Details,Values\nItem,Count\ntea,2\nmilk,3\n")).rejects.toThrow("may be a title");
  });

  it("is refused where it may as well be the header, and either advice works", async () => {
    const content = `Scores,Towns,Sweden\n${table}`;
    await expect(read(content)).rejects.toThrow(/in\.csv:1: this may be a title.*`skipLines: 1`.*`skipLines: 0`/);
    expect(await rowsIn(content, { skipLines: 1 })).toEqual(rows);
    expect(await rowsIn(content, { skipLines: 0 })).toHaveLength(4);
  });

  it("is refused above names that differ from the text below only in their form", async () => {
    await expect(read("Staff,Draft\nname,town\nAnn,Lund\nBo,Ystad\n")).rejects.toThrow("may be a title");
  });

  it("is not found in a file with an empty line after every row", async () => {
    expect(await rowsIn("name,age\n\nAnn,absent\n\nBo,3\n\nCy,4\n")).toHaveLength(3);
  });

  it("is not logged again on resume", async () => {
    const source = readCsv(file("in.csv", `Scores\n${table}`));
    const logs: string[] = [];
    const { items } = await pass(source, (await pass(source)).cursors[0](), { log: (m) => logs.push(m) });
    expect([items, logs]).toEqual([rows.slice(1), []]);
  });
});

describe("a shape that the rows share", () => {
  it.each([
    ["id,town\n1,Lund,\n2,Ystad,\n", { id: "2", town: "Ystad" }],
    ["id,town,note\n1,Lund\n2,Ystad\n", { id: "2", town: "Ystad", note: "" }],
    ["id,town,note\n0,Visby,far\n1,Lund\n2,Ystad\n", { id: "2", town: "Ystad", note: "" }],
    ["name,name,name_2,\na,b,c,d\ne,f,g,h\n", { name: "e", name_3: "f", name_2: "g", column_4: "h" }],
    ["id,town\n1,Lund,x\n2,Ystad,\n", { id: "2", town: "Ystad", column_3: "" }],
    ["id,town\n1,Lund,x\n2,Ystad,y\n", { id: "2", town: "Ystad", column_3: "y" }],
    [",n\n0,5\n1,6\n", { column_1: "1", n: "6" }],
    ['"town","n"\n"1","Lund",5\n"2","Ystad",6\n', { column_1: "2", town: "Ystad", n: "6" }],
    ["mpg,cyl\nMazda,21,6\nFiat,32.4,4\n", { column_1: "Fiat", mpg: "32.4", cyl: "4" }],
    ['a,b\n"say \\"hi\\"",x\n"c:\\\\d \\"e\\", f",y\n', { a: 'c:\\d "e", f', b: "y" }],
    ['a,b\n"c:\\",x\n"d:\\",y\n', { a: "d:\\", b: "y" }],
    ["'a','b'\n'x','y'\n'it''s','p, q'\n", { a: "it's", b: "p, q" }],
    ["a,b\nx,y\nz,'p, q'\n", { a: "z", b: "p, q" }],
    ["a,b\n'--help' is a flag,'@alice\n'tis,'x'\n", { a: "'tis", b: "'x'" }],
    ["a,b\n'--help' is a flag,'@alice\n", { a: "'--help' is a flag", b: "'@alice" }],
    ["id town score\n1 Lund 9\n2 Ystad 7\n", { id: "2", town: "Ystad", score: "7" }],
    ["  x     y\n 1.5   2.5\n10.5    3\n", { x: "10.5", y: "3" }],
    ["name,\nAnn,Lund\nBo,Ystad\n", { name: "Bo", column_2: "Ystad" }],
    ["full name\nAnn Lee\nBo Ek\n", { "full name": "Bo Ek" }],
    ["land,2019,2020\nSE,5.5,6\nNO,7,8\n", { land: "NO", 2019: "7", 2020: "8" }],
    ["0,1,2\n5,3,9\n7,7,8\n", { 0: "7", 1: "7", 2: "8" }],
  ])("is the file's: %j", async (content, last) => {
    const { items, errors } = await read(content);
    expect([items.at(-1), items.length, errors]).toEqual([last, content.split("\n").length - 2, []]);
  });

  it.each(["4,Visby", "4,Visby,1,", "4,Visby,1,x"])("leaves the lone misfit %j a bad row", async (row) => {
    expect(await rowsIn(`${table}${row}\n`)).toEqual([...rows, { bad: row, code: "BAD_ROW", line: 5 }]);
  });

  it("is not made of decimal commas that lack their quotes", async () => {
    expect((await read("item,price\ntea,1,50\nmilk,2,25\n")).errors).toHaveLength(2);
  });

  it("names a delimiter that it is not sure of, and either advice works", async () => {
    const content = "town score\nLund 9\nYstad 7\n";
    await expect(read(content)).rejects.toThrow(/`delimiter: " "`.*`delimiter: ","`/);
    expect((await rowsIn(content, { delimiter: " " }))[0]).toEqual({ town: "Lund", score: "9" });
    expect((await rowsIn(content, { delimiter: "," }))[0]).toEqual({ "town score": "Lund 9" });
  });

  it("names the option for backslashes that start late", async () => {
    const content = `a,b\n${"some text,more text\n".repeat(4000)}"\\"x\\"",y\n`;
    expect((await read(content)).errors[0].message).toContain("`backslashEscapes: true`");
    expect((await rowsIn(content, { backslashEscapes: true })).at(-1)).toEqual({ a: '"x"', b: "y" });
  });
});

describe("a file with no header", () => {
  it("is refused if its first row could be names, and each advice works", async () => {
    const content = "399.19,74.37\n400.5,75.1\n";
    await expect(read(content)).rejects.toThrow(/in\.csv:1: .*no header.*`columns`.*`header: false`.*`header: true`/);
    expect((await rowsIn(content, { header: false }))[0]).toEqual({ column_1: "399.19", column_2: "74.37" });
    expect((await rowsIn(content, { columns: ["x", "y"] }))[0]).toEqual({ x: "399.19", y: "74.37" });
    expect(await rowsIn(content, { header: true })).toEqual([{ "399.19": "400.5", "74.37": "75.1" }]);
  });

  it("is read whole, with a word in the log, if it could not", async () => {
    const { items, logs } = await read(body);
    expect([items.length, items[0]]).toEqual([3, { column_1: "1", column_2: "Lund", column_3: "9.5" }]);
    expect(logs).toEqual([expect.stringContaining("there is no header")]);
  });
});

it("makes a last row of totals a bad row, unless told to skip or keep it", async () => {
  const content = `${table}Total,,24.5\n,,\n`;
  expect((await read(content)).errors.map(String)).toEqual([expect.stringMatching(/in\.csv:5: .*totals/)]);
  expect(await read(content, { totals: "skip" })).toMatchObject({
    items: rows,
    logs: [expect.stringContaining("totals")],
  });
  expect(await rowsIn(content, { totals: "keep" })).toHaveLength(4);
  expect((await read(`${table}Total,,24.5\n4,Visby,1\n`)).errors).toEqual([]);
});

it.each([510, 511, 512])("skips the whole of a footer below %i rows, where the first batch ends", async (length) => {
  const lines = Array.from({ length }, (_, n) => `row ${n},${n}\n`).join("");
  expect(await rowsIn(`name,amount\n${lines}Total,5\nAverage,3\n`, { totals: "skip" })).toHaveLength(length);
});

it.each([
  "Total score,,24.5\nSource: SCB,,\n",
  "Subtotal,,24.5\nVAT,,6\nTotal,,30.5\n",
  "Total,,24.5\nAverage,,8.2\n",
  "Source: SCB,,\nAll figures are rounded,,\n",
  "(3 rows)\n",
  "Total,,24.5 kr\n",
  ",,24.5\n",
  ",,24.5\nAll figures are rounded,,\n",
  "Total: 24.5,,\n",
  "Total,NA,24.5\n",
  "Total,,EUR 24.50\n",
  "Net total,,24.5\n",
  "All,3,24.5\n",
  "4,Total,24.5\n",
  "Total,,=SUM(C2:C4)\n",
  "Total,,24.5\nSource: SCB, 2020,\n",
  "Total,,24.5\nPrepared by,Ann Lee,\n",
])("takes all of the footer %j for bad rows, or skips it", async (footer) => {
  expect((await read(table + footer)).errors).toHaveLength(footer.split("\n").length - 1);
  expect(await rowsIn(table + footer, { totals: "skip" })).toEqual(rows);
});

const longTable = (length: number) =>
  `name,town,amount\n${Array.from({ length }, (_, n) => `n${n},Lund,${(n % 9) + 1}\n`).join("")}`;

it.each([
  ["amount\n10\n20\n", "Total: 30"],
  ["email\nann@x.se\nbo@x.se\n", "Total 2"],
  ["name;amount\nAnn;1.200,50\nBo;-0,25\n", ";1.200,25"],
  ["land,amount\nUSA,10\nGBR,20\n", "Total,30"],
  ["task,hours\nplan,1:30\nbuild,2:15\n", "Total,3:45"],
  ["item,amount,currency\ntea,10,EUR\nmilk,20,EUR\n", "Total,30,EUR"],
  [longTable(512), "Total sales,,2556"],
  [longTable(512), ",,2556"],
  [longTable(9000), ",,45000"],
])("tells a footer by the rows above it (%#)", async (body, footer) => {
  const clean = await rowsIn(body);
  expect((await read(body + footer)).errors.map(String)).toEqual([expect.stringContaining('totals: "skip"')]);
  expect(await rowsIn(body + footer, { totals: "skip" })).toEqual(clean);
  expect(await rowsIn(body + footer, { totals: "keep" })).toHaveLength(clean.length + 1);
});

it.each([
  "name,town,amount\nAnn,Lund,10\nBo,Oslo,20\n,,31\n",
  "name,town,amount\nAnn,Lund,10\nBo,Oslo,20\nCy,,30\n",
  "id,name\n1,Ann\n2,Bo\n3,\n",
  "town,people\nLund,9\nOslo,70\nRio de Janeiro,\n",
  "film,year\nAlien,1979\nHeat,1995\nMission: Impossible,\n",
  "film\nAlien\nHeat\nTotal Recall 2\n",
  "remark\nfine\nNote: late\ngood\n",
  `${longTable(200)},,9\n`,
  `${longTable(200)}Total Wine,,55\n`,
  `email,id\n${Array.from({ length: 19_999 }, (_, n) => `u${n}@x.se,${n + 1}\n`).join("")},20000\n`,
  "label,year,amount\na,2020,1\nb,2021,2\n,2022,3\n",
  "film,year,rating\nAlien,1979,8\nHeat,1995,8\nTotal Recall,1990,\n",
  "land,amount\nSweden,10\nNorway,20\nUSA,30\n",
  "product,price\nMug,4\nPrinted on demand,\n",
  "stat,a,b\nsum,6,9\nmean,2,3\n",
])("keeps a last row that only lacks values, even when told to skip totals (%#)", async (content) => {
  expect(await rowsIn(content, { totals: "skip" })).toHaveLength(content.split("\n").length - 2);
});

it.each([
  "id,name\n--,----\n1,Ann\n2,Bo\n",
  " id | name\n----+------\n  1 | Ann\n  2 | Bo\n",
  "id | name\n--: | :---\n1 | Ann\n2 | Bo\n",
  '"id" "name"\n1 "Ann"\n2 "Bo"\n',
])("reads what a SQL client, Markdown or R prints: %j", async (content) => {
  expect(await itemsOf(readCsv(file("in.csv", content)))).toEqual([
    { id: "1", name: "Ann" },
    { id: "2", name: "Bo" },
  ]);
});

it.each([
  "Phone Number\n070 123 4567\n073 555 1234\n076 222 9876\n",
  "phone\n+46 70 236 4643\n+46 70 806 5274\n+46 70 501 5755\n",
  "date\n4 Jan 2024\n5 Feb 2024\n6 Mar 2024\n",
  "# Order,customer\nA-1,Ann\nA-2,Bob\nA-3,Eva\n",
  "% done,task\n,Paint\n100,Sand\n20,Dry\n",
  "home,away\nArsenal,Chelsea\nManchester City,Leicester City\nEverton,Fulham\nLeeds,Spurs\n",
  "day,balance\n-,-\n2020-01-02,1831.42\n2020-01-03,20\n",
  "en,de\nSave,Speichern\nName,Name\nCancel,Abbrechen\n",
  "comment,other\nGood,Fine\nNote: call first,\nToo slow,\nOk,\n",
  `what,amount\n${Array.from({ length: 150 }, (_, n) => `n${n},${n % 2 ? 100 : -99}\n`).join("")}Total fuel,-80\n`,
])("reads a clean table as it is written (%#)", async (content) => {
  const [names, ...values] = content.trimEnd().split("\n");
  const items = await rowsIn(content);
  expect([Object.keys(items[0]).join(), ...items.map((row) => Object.values(row).join())]).toEqual([names, ...values]);
});

it.each([
  ["Tags\nred|blue\ngreen|red\nblue|black\n", /may be a title/],
  ["Tags\nknife\nfield|short|early\nchair|voice|window\n", /may be a title/],
  ["Home Street Address\n12 Oak St\n7 Elm Rd\n91 Ash Ave\n", /splits alike/],
  ["Date Of Birth\n4 Jan 2024\n5 Feb 2024\n6 Mar 2024\n", /splits alike/],
])("asks whether %j is one column, and then reads it so", async (content, message) => {
  await expect(read(content)).rejects.toThrow(message);
  await expect(read(content)).rejects.toThrow('delimiter: ","');
  expect(await rowsIn(content, { delimiter: "," })).toHaveLength(3);
});

it("takes a usual name for the header, though the other columns have none", async () => {
  expect((await rowsIn("name,,\nAnn,x,y\nBo,b,z\nCy,c,w\n")).map((row) => row.name)).toEqual(["Ann", "Bo", "Cy"]);
});

it("asks whether single quotes around the values alone are text", async () => {
  const content = "id,name\n1,'@ann'\n2,'@bo'\n";
  await expect(read(content)).rejects.toThrow(/in\.csv:2: .*quotes: "'".*quotes: true/);
  expect((await rowsIn(content, { quotes: "'" }))[0].name).toBe("@ann");
  expect((await rowsIn(content, { quotes: true }))[0].name).toBe("'@ann'");
});

it("refuses a list inside a Markdown code fence", async () => {
  await expect(read("```csv\nid\n1\n2\n```\n")).rejects.toThrow(/in\.csv:1: .*code fence/);
});

it("never loses a row of a plain table without an error", () => {
  const cell = fc.constantFrom(
    "",
    "1",
    "2.5",
    "2024",
    "2024-01-05",
    "x",
    "Ann Lee",
    "n/a",
    "note: x",
    " y",
    "#1",
    "a\nb",
  );
  const tables = fc
    .integer({ min: 1, max: 4 })
    .chain((width) => fc.array(fc.array(cell, { minLength: width, maxLength: width }), { maxLength: 8 }));
  return fc.assert(
    fc.asyncProperty(tables, async (data) => {
      const kept = data.filter((row) => row.some(Boolean));
      const names = ["id", "town", "score", "day"].slice(0, data[0]?.length ?? 1);
      const field = (text) => (text.includes("\n") ? `"${text}"` : text);
      const items = await rowsIn([names, ...kept].map((row) => `${row.map(field).join()}\n`).join("")).catch((e) => e);
      if (Array.isArray(items)) expect(items.map(Object.values)).toEqual(kept);
      else expect(items.code).toBe("BAD_HEADER");
    }),
    seeded(500),
  );
});

const data = process.env.MILLRACE_TEST_DATA;
it.skipIf(!data)("reads nearly all files found in the wild, and misreads hardly any", async () => {
  const folder = join(data!, "csv-in-the-wild");
  const cases = JSON.parse(String(gunzipSync(readFileSync(join(folder, "expected.json.gz")))));
  const contents = (row) =>
    JSON.stringify(
      row
        .map((cell) => cell.replace(/\s+/g, " ").trim())
        .filter(Boolean)
        .sort(),
    );
  const [right, misread]: string[][] = [[], []];
  for (const { file, headerLines, rows } of cases) {
    const items = await itemsOf(readCsv(join(folder, file))).catch(() => undefined);
    if (!items || items.some((item) => item.code && "bad" in item)) continue;
    const got = items.map((item) => contents(Object.values(item))).filter((row) => row !== "[]");
    // Where no header is marked, `rows` starts with it, and with any title or comments. Those hold no data.
    const above = rows.slice(0, rows.length - got.length);
    const fits =
      above.length <= (headerLines === null ? 1 : 0) ||
      (headerLines === null && above.filter((row) => row.length > 2 && !row[0].startsWith("#")).length <= 1);
    const same = String(got) === String(rows.slice(above.length).map(contents));
    (fits && same ? right : misread).push(file);
  }
  expect(cases).toHaveLength(198);
  expect(right.length).toBeGreaterThanOrEqual(178);
  expect(misread.length, misread.join()).toBeLessThanOrEqual(2);
});
