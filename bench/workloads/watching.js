import { execFile, spawnSync } from "node:child_process";
import { on } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

function sumOf(items) {
  let sum = 0;
  for (let id = 0; id < items; id++) sum += Math.min((id % 101) * 3 + (id & 7), 250);
  return sum;
}

/** Both are read from what the flow says of itself. */
const reading = {
  result: (text) => Number(/sum (\d+)/.exec(text)[1]),
  metrics: (text) => ({ time: Number(/in ([\d.]+) ms/.exec(text)[1]) }),
};

const STATS_ITEMS = 200_000;
/** Long enough for many frames. */
const PROGRESS_ITEMS = 6_000_000;

const inProcess = (begin) => async () => {
  const [millrace, { default: chain }] = await Promise.all([import("millrace"), import("./watching/chain.js")]);
  const timeOf = (text) => reading.metrics(text).time;
  return {
    ...reading,
    /** The median of seven, after three to warm up. */
    async run() {
      const texts = [];
      while (texts.length < 10) texts.push(await begin(millrace, chain, { items: STATS_ITEMS }));
      return texts.slice(3).sort((a, b) => timeOf(a) - timeOf(b))[3];
    },
  };
};

/** `script` gives the command a terminal. */
const onTerminal = (args, mustShow) => () => ({
  ...reading,
  async run() {
    const command = `stty cols 120 rows 40; ${[process.execPath, ...args].map(quote).join(" ")}`;
    const running = promisify(execFile)("script", ["-qec", command, "/dev/null"], {
      env: { ...process.env, TERM: "xterm" },
    });
    const { stdout } = await running;
    if (!stdout.includes(mustShow)) throw new Error(`the terminal never showed "${mustShow}"`);
    return stdout;
  },
});

/** The command with `--ui`, and a reader of all that a page is sent. A browser's own work is left out. */
async function inspected(args) {
  const running = promisify(execFile)(process.execPath, [...args, "--ui", "0"]);
  let url;
  for await (const [text] of on(running.child.stderr, "data", { close: ["end"] })) {
    if ((url = /Inspector: (\S+)/.exec(text)?.[1])) break;
  }
  const events = await (await fetch(`${url}events`)).text();
  if (!/"state":"running"[^]*"state":"done"/.test(events)) throw new Error("the page did not see the run");
  return (await running).stdout;
}

const CHAIN_COMMAND = [pathOf("../../dist/cli.js"), "run", pathOf("watching/chain.js"), `items=${PROGRESS_ITEMS}`];
const PLAIN_COMMAND = [pathOf("watching/plain.js"), String(PROGRESS_ITEMS)];

export default [
  {
    name: "watching-stats",
    title: "the async chain with stats kept, beside one that nothing watches",
    per: { count: STATS_ITEMS, unit: "item" },
    // Two processes differ by more than the target allows, so each side gets many.
    fresh: true,
    runs: 11,
    expected: () => sumOf(STATS_ITEMS),
    targets: [{ within: 1.02, against: "baseline run" }],
    sides: {
      millrace: inProcess(({ start }, chain, input) => start(chain, input).done),
      "baseline run": inProcess(({ run }, chain, input) => run(chain, input)),
    },
  },
  {
    name: "watching-progress",
    title: "the async chain with progress on a terminal, beside one that nothing watches",
    per: { count: PROGRESS_ITEMS, unit: "item" },
    skip: () => (/util-linux/.test(spawnSync("script", ["-V"]).stdout) ? undefined : "needs script from util-linux"),
    warmUps: 0,
    expected: () => sumOf(PROGRESS_ITEMS),
    targets: [{ within: 1.1, against: "baseline run" }],
    sides: {
      millrace: onTerminal(CHAIN_COMMAND, "running"),
      "baseline run": onTerminal(PLAIN_COMMAND, "sum"),
    },
  },
  {
    name: "watching-inspector",
    title: "the async chain with the inspector's stream open, beside one that nothing watches",
    per: { count: PROGRESS_ITEMS, unit: "item" },
    warmUps: 0,
    expected: () => sumOf(PROGRESS_ITEMS),
    targets: [{ within: 1.1, against: "baseline run" }],
    sides: {
      millrace: () => ({ ...reading, run: () => inspected(CHAIN_COMMAND) }),
      "baseline run": () => ({
        ...reading,
        run: async () => (await promisify(execFile)(process.execPath, PLAIN_COMMAND)).stdout,
      }),
    },
  },
];
