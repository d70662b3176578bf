/** Pure arithmetic whose time is proportional to `rounds`. */
function mix(seed, rounds) {
  let state = seed + 1;
  for (let round = 0; round < rounds; round++) state = (Math.imul(state ^ (state >> 15), 0x2c1b3c6d) + 1) | 0;
  return state & 0xffff;
}

export const numbers = ({ seed, rounds }) => mix(seed, rounds);
export const text = (line) => `${line.slice(-12)} ${mix(line.length, parseInt(line))}`;
export const rows = (row) => ({ id: row.id, city: row.city, score: mix(row.id, row.rounds), isLarge: row.total > 500 });

const CITIES = ["Oslo", "São Paulo", "Kraków", "Osaka", "Nairobi"];

/** Each has the task of its name above. `score` makes a number of a result, so that all of them can be checked. */
export const SHAPES = {
  numbers: { task: numbers, input: (seed, rounds) => ({ seed, rounds }), score: (result) => result },
  text: {
    task: text,
    input: (n, rounds) => `${rounds} GET /catalogue/${n % 977}/items?page=${n}&sort=price HTTP/1.1 200`,
    score: (result) => result.length + result.charCodeAt(result.length - 1),
  },
  rows: {
    task: rows,
    input: (id, rounds) => ({ id, rounds, name: `customer ${id}`, city: CITIES[id % 5], total: (id % 997) + 0.5 }),
    score: ({ score, isLarge }) => score + Number(isLarge),
  },
};

export function* inputs(shape, count, rounds) {
  const { input } = SHAPES[shape];
  for (let n = 0; n < count; n++) yield input(n, rounds);
}

/** How many rounds take a microsecond on this machine. */
export function roundsPerMicrosecond() {
  const rounds = 5e6;
  const times = Array.from({ length: 7 }, (_, seed) => {
    const start = performance.now();
    mix(seed, rounds);
    return performance.now() - start;
  });
  return rounds / (Math.min(...times) * 1000);
}

/** What a server's request asks for: some work, on an upload if it has one. */
export function respond({ seed, rounds, upload }) {
  const score = mix(seed, rounds);
  return { score, download: upload?.map((byte) => byte ^ score) };
}
