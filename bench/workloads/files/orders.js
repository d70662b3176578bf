import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { sized } from "../support/size.js";

export const ROWS = sized(1_000_000);

const REGIONS = ["north", "south", "east", "west", "centre", "coast", "hills", "islands"];
const CITIES = ["Lisbon", "Kraków", "Washington, D.C.", "Nairobi", "Osaka", "Leeds", "Quito", "Perth"];
const NEEDS_QUOTES = /[",\r\n]/;

export const csvField = (text) => (NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

const order = (n) => ({
  id: String(n),
  region: REGIONS[(n * 7) % REGIONS.length],
  cents: String((n * 7919) % 100_000),
});

/** Every shape has `id`, `region` and `cents`. */
export const SHAPES = {
  short: { title: "three short columns", row: order, field: csvField, newline: "\n" },
  mixed: {
    title: "six columns, some quoted or outside ASCII",
    row: (n) => ({
      ...order(n),
      name: `Customer ${n.toString(36)}`,
      city: CITIES[n % 8],
      email: `user${n}@example.com`,
    }),
    field: csvField,
    newline: "\n",
  },
  quoted: {
    title: "five columns, all quoted, with CRLF",
    row: (n) => ({
      ...order(n),
      day: `2024-0${1 + (n % 9)}-${10 + (n % 19)}`,
      note: n % 50 ? "paid" : 'a 5" nail,\nbent',
    }),
    field: (text) => `"${text.replaceAll('"', '""')}"`,
    newline: "\r\n",
  },
};

/** Writes the input file, and shows `each` every row. */
export function writeOrders(dir, shape, each) {
  const { row, field, newline } = SHAPES[shape];
  const line = (values) => values.map(field).join(",") + newline;
  const from = join(dir, "input.csv");
  const file = openSync(from, "w");
  let text = line(Object.keys(row(0)));
  for (let n = 0; n < ROWS; n++) {
    const values = row(n);
    text += line(Object.values(values));
    each(values);
    if (n % 10_000 === 0 || n === ROWS - 1) text = (writeSync(file, text), "");
  }
  closeSync(file);
  return { from, columns: Object.keys(row(0)) };
}

export function addTax(row) {
  row.tax = Math.floor(Number(row.cents) / 5);
  return row;
}

/** It settles at once, so what is measured is reading, running and writing. */
export const addTaxAsync = async (row) => addTax(row);

export const isLarge = (row) => Number(row.cents) >= 25_000;

/** Adds a row to the sum for its region. */
export function addToSums(sums, row) {
  if (isLarge(row)) sums.set(row.region, (sums.get(row.region) ?? 0) + Number(row.cents));
}
