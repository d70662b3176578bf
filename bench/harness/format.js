const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const formatNumber = (value) => threeDigits.format(value);

export function formatTime(ms) {
  if (ms >= 1000) return `${formatNumber(ms / 1000)} s`;
  if (ms >= 1) return `${formatNumber(ms)} ms`;
  return ms >= 1e-3 ? `${formatNumber(ms * 1e3)} µs` : `${formatNumber(ms * 1e6)} ns`;
}

export function formatMetric(metric, value) {
  if (value === undefined) return "";
  if (metric === "time" || metric.endsWith("Time")) return formatTime(value);
  return metric.endsWith("Memory") ? `${formatNumber(value / 1e6)} MB` : formatNumber(value);
}
