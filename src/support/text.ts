// Also runs in the inspector's page, so it imports nothing from Node.

/** Control characters, and the marks that reorder a line. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
/** A password may hold a raw `@` or `/`, so this takes all up to the word's last `@`, unless it is plainly a port. */
const URL_PASSWORD = /(:\/\/[^\s:/"]{0,256}:)(?!\d{1,5}[/?#])[^\s"]{1,1024}(?=@)|([?&]password=)[^\s&"']+/gi;
const SHORT_ESCAPES: Partial<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export const HIDDEN = "***";

/** One line that cannot steer a terminal. The escapes are those of JSON, so a JSON text keeps its meaning. */
export function printable(text: string): string {
  return text.replace(
    UNSAFE,
    (mark) => SHORT_ESCAPES[mark] ?? `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The same, for text whose line breaks should stay. */
export function printableLines(text: string): string {
  return text.split(/\r?\n/).map(printable).join("\n");
}

export function withoutPasswords(text: string): string {
  return text.replace(URL_PASSWORD, `$1$2${HIDDEN}`);
}

/** 1234567 as `1,234,567`. `Intl` would take longer to load than a small flow takes to run. */
export function formatCount(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** 1234567 as `1.23M`. */
export function formatCompact(count: number): string {
  const [scale, unit] =
    count >= 999.5e6 ? [1e9, "G"] : count >= 999.5e3 ? [1e6, "M"] : count >= 999.5 ? [1e3, "k"] : [1, ""];
  return `${Number((count / scale).toPrecision(count < 1 ? 1 : 3))}${unit}`;
}

/** 0.649 as `64%`: it says 100% only at the end. */
export function formatPercent(fraction: number): string {
  return `${Math.floor(fraction * 100 + 1e-6)}%`;
}

/** 83000 as `1:23`. */
export function formatClock(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const twoDigits = (part: number): string => String(Math.floor(part) % 60).padStart(2, "0");
  const minutes =
    seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${twoDigits(seconds / 60)}`;
  return `${minutes}:${twoDigits(seconds)}`;
}

/** To the second, in UTC. A deadline can lie beyond the last date that there is. */
export function formatTime(time: Date): string {
  return time.toJSON()?.replace(/\.\d+/, "") ?? "never";
}

export function formatDuration(ms: number): string {
  if (ms < 0.001) return "<1 µs";
  if (ms < 0.9995) return `${formatCompact(ms * 1000)} µs`;
  if (ms < 999.5) return `${Number(ms.toPrecision(ms < 10 ? 2 : 3))} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Cuts text to `width`, and marks the cut. It must hold no terminal styles. */
export function clip(text: string, width: number): string {
  return text.length > width ? `${text.slice(0, Math.max(width - 1, 0)).replace(/\p{Cs}$/u, "")}…` : text;
}
