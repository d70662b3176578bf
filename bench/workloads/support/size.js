/** The size of an input. `--smoke` cuts it to a hundredth, in every process that the run starts. */
export const sized = (count) => (process.env.BENCH_SMOKE ? Math.ceil(count / 100) : count);
