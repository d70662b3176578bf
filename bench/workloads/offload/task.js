/** Pure arithmetic whose time is proportional to `rounds`. */
export default function task({ seed, rounds }) {
  let state = seed + 1;
  for (let round = 0; round < rounds; round++) state = (Math.imul(state ^ (state >> 15), 0x2c1b3c6d) + 1) | 0;
  return state & 0xffff;
}

export function* inputs(count, rounds) {
  for (let seed = 0; seed < count; seed++) yield { seed, rounds };
}
