export function* items({ count }) {
  for (let id = 0; id < count; id++) yield { id, name: `item ${id}`, quantity: id % 7 };
}

export const price = ({ name, quantity }) => quantity * name.length;

export function totalOf(count) {
  let sum = 0;
  for (const item of items({ count })) sum += price(item);
  return sum;
}

export function* buffers({ count }) {
  for (let id = 0; id < count; id++) yield Buffer.alloc(2 ** 20, id % 100);
}

export const brighten = (bytes) => bytes.fill(bytes[0] + 1);

/** Rows of 200 columns, as a parser gives them. */
export function* rows({ count }) {
  const columns = Array.from({ length: 200 }, (_, n) => [`column${n}`, n % 2 ? n : `text ${n}`]);
  const text = JSON.stringify(Object.fromEntries(columns));
  for (let id = 0; id < count; id++) yield Object.assign(JSON.parse(text), { column1: id });
}

export const amend = (row) => Object.assign(row, { column3: row.column1 + 1 });
