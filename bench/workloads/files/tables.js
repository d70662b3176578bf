import { sized } from "../support/size.js";
import { customer } from "./customers.js";

const WORDS = ["東京都渋谷区", "Привет, мир", "γειά σου", "🙂 naïve café", "مرحبا بالعالم"];
const word = (n) => WORDS[n % WORDS.length];
const upTo = (length, make) => Array.from({ length }, (_, index) => make(index));
const PARAGRAPH = 'A line of a long text, with a "quote" in it, that goes on for a while as prose does\n';

/** Each is 10 to 30 MB as text. */
export const TABLES = {
  plain: { title: "six short fields", count: sized(200_000), row: customer },
  wide: {
    title: "200 columns",
    count: sized(8000),
    row: (n) =>
      Object.fromEntries(upTo(200, (column) => [`column_${column}`, String((n * 31 + column * 977) % 99_991)])),
  },
  quoted: {
    title: "quotes, commas and line breaks in every field",
    count: sized(150_000),
    row: (n) => ({ a: `"${n}", she said`, b: `one\ntwo, ${n}`, c: `{"id":${n},"tags":["x","y"]}`, d: `5" by ${n}"` }),
  },
  unicode: {
    title: "text outside ASCII",
    count: sized(150_000),
    row: (n) => ({ 名前: word(n) + n, город: word(n + 1), note: `${word(n + 2)} ${word(n + 3)} ${word(n + 4)}` }),
  },
  huge: { title: "fields of 1 MB", count: 30, row: (n) => ({ id: String(n), text: n + PARAGRAPH.repeat(12_500) }) },
  tiny: { title: "300 files of 10 rows", count: 10, repeats: 300, row: customer },
  nested: {
    title: "arrays of objects",
    count: sized(60_000),
    row: (n) => ({
      id: n,
      customer: { name: `Customer ${n}`, vip: n % 7 === 0 },
      items: upTo(1 + (n % 8), (line) => ({ sku: `S${n + line}`, count: line, price: ((n + line) % 9000) / 100 })),
      tags: upTo(n % 3, (tag) => `tag${tag}`),
    }),
  },
  varied: {
    title: "keys that differ from row to row",
    count: sized(200_000),
    row: (n) => ({ at: 1.7e12 + n, [`key${n % 23}`]: n / 8, ...(n % 3 ? { user: `u${n}` } : { error: { code: n } }) }),
  },
};

export const rowsOf = (table) => upTo(TABLES[table].count, TABLES[table].row);

const csvField = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
export const csvLine = (values) => `${values.map(csvField).join(",")}\n`;
export const csvText = (rows) => [Object.keys(rows[0]), ...rows.map(Object.values)].map(csvLine).join("");
export const jsonLine = (row) => `${JSON.stringify(row)}\n`;
export const jsonText = (rows) => rows.map(jsonLine).join("");
