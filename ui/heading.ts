import type { Outlook } from "../src/engine/watch/gauge.js";
import { adviceFor, bottleneckText } from "../src/engine/watch/reasons.js";
import type { RunInfo, Update } from "../src/inspector/protocol.js";
import { formatClock, formatDuration, printable, printableLines } from "../src/support/text.js";
import { byId, setText, showText } from "./dom.js";

export function showRun({ name, input, journal }: RunInfo): void {
  setText(byId("name"), printable(name));
  const origin = printable([journal, input].filter(Boolean).join(" · "));
  setText(byId("origin"), origin);
  byId("origin").title = origin;
}

export function showState(state: Update["state"] | "disconnected"): void {
  setText(byId("state"), state);
  document.body.dataset.state = state;
  document.title = `${byId("name").textContent}: ${state} · Millrace`;
}

export function showStatus({ state, stats, problem }: Update, outlook: Outlook | undefined): void {
  const isRunning = state === "running";
  showState(state);
  showText(byId("problem"), problem && printableLines(problem));
  setText(byId("rate-title"), isRunning ? "Rate" : "Mean rate");
  const ms = stats ? stats.earlierMs + stats.elapsedMs : 0;
  setText(byId("clock"), isRunning ? formatClock(ms) : formatDuration(ms));

  const bar = byId("progress") as HTMLProgressElement;
  bar.hidden = !outlook;
  bar.value = outlook?.fraction ?? 0;
  const left = isRunning && outlook?.leftMs !== undefined ? `, ${formatClock(outlook.leftMs + 999)} left` : "";
  showText(byId("outlook"), outlook && `${Math.floor(outlook.fraction * 100)}%${left}`);

  const why = stats && bottleneckText(stats);
  byId("bottleneck").hidden = !why;
  setText(byId("bottleneck-text"), why ?? "");
  showText(byId("advice"), stats && adviceFor(stats));
}
