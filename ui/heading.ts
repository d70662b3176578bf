import { shareText, type Outlook } from "../src/engine/watch/gauge.js";
import { bottleneckText } from "../src/engine/watch/reasons.js";
import type { RunInfo, Update } from "../src/inspector/protocol.js";
import { formatClock, formatDuration, printable, printableLines } from "../src/support/text.js";
import { byId, setText, showText } from "./dom.js";

export function showRun({ name, input, journal }: RunInfo): void {
  setText(byId("name"), printable(name));
  const origin = printable([journal, input].filter(Boolean).join(" · "));
  setText(byId("origin"), origin);
  byId("origin").title = origin;
}

/** The connection has gone. A run that had ended stays as it ended. */
export function showDisconnected(): void {
  if (!byId("stale").hidden) return;
  if (document.body.dataset.state === "running") showState("disconnected");
  const since = `This page stopped following at ${new Date().toLocaleTimeString()}, when it lost its server.`;
  showText(byId("stale"), `${since} It will show the next run at this address.`);
}

function showState(state: Update["state"] | "disconnected"): void {
  setText(byId("state"), state);
  document.body.dataset.state = state;
  document.title = `${byId("name").textContent}: ${state} · Millrace`;
}

export function showStatus({ state, stats, problem, resume }: Update, outlook: Outlook | undefined): void {
  const isRunning = state === "running";
  showState(state);
  byId("stale").hidden = true;
  byId("resume").hidden = !resume;
  setText(byId("resume-folder"), printable(resume?.folder ?? ""));
  setText(byId("resume-command"), printable(resume?.command ?? ""));
  setText(byId("resume-notes"), printable(resume?.notes.join(" ") ?? ""));
  const broken = isRunning ? (stats?.nodes.filter(({ breaker }) => breaker === "open") ?? []) : [];
  const where = printable(broken.map(({ node }) => node).join(", "));
  showText(byId("holds"), where && `A breaker is open at ${where}. Calls are held, and one is tried now and then.`);
  showText(byId("problem"), problem && printableLines(problem));
  setText(byId("rate-title"), isRunning ? "Rate" : "Mean rate");
  const ms = stats ? stats.earlierMs + stats.elapsedMs : 0;
  setText(byId("clock"), isRunning ? formatClock(ms) : formatDuration(ms));

  const bar = byId("progress") as HTMLProgressElement;
  bar.hidden = !outlook;
  bar.value = outlook?.fraction ?? 0;
  const left = isRunning && outlook?.leftMs !== undefined ? `, ${formatClock(outlook.leftMs + 999)} left` : "";
  showText(byId("outlook"), outlook && shareText(outlook) + left);

  const why = stats && bottleneckText(stats);
  byId("bottleneck").hidden = !why && !stats?.advice;
  byId("show-bottleneck").hidden = !why;
  setText(byId("bottleneck-text"), why ?? "");
  showText(byId("advice"), stats?.advice);
}
