export function* items({ count }) {
  for (let id = 0; id < count; id++) yield { id, name: `item ${id}`, quantity: id % 7 };
}

export const price = ({ name, quantity }) => quantity * name.length;

export function totalOf(count) {
  let sum = 0;
  for (const item of items({ count })) sum += price(item);
  return sum;
}
