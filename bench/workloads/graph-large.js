import { sized } from "./support/size.js";
import { builtIn, check, reference } from "./graph/ranks.js";

const LARGE = sized(2_000_000);

export default {
  name: "graph-large",
  title: "PageRank, 20 rounds, on 2M vertices and 20M edges, on two threads and on one",
  setUp: () => reference(LARGE),
  check,
  targets: [
    { better: 1, against: "baseline one thread" },
    { atMost: 1.5e9, metric: "peakMemory" },
  ],
  sides: { millrace: builtIn(LARGE, 2), "baseline one thread": builtIn(LARGE, 0) },
};
