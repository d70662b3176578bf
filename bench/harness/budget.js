/** A side stops when it has had all its runs, or when they have taken `budgetMs` together. */
export const needsMore = (samples, runs, budgetMs) =>
  samples.length < runs && samples.reduce((spent, { metrics }) => spent + metrics.time, 0) < budgetMs;
