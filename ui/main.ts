import { styleSheet } from "../src/flow/drawing/theme.js";
import type { RunInfo, Update } from "../src/inspector/protocol.js";
import { byId } from "./dom.js";
import { showState } from "./heading.js";
import { RunPage } from "./run-page.js";
import { Viewport } from "./viewport.js";

const ZOOM_STEP = 1.25;

const notation = new CSSStyleSheet();
notation.replaceSync(styleSheet());
document.adoptedStyleSheets = [notation];

const viewport = new Viewport(byId("canvas"));
let page: RunPage | undefined;

// The browser reconnects by itself, so a page that is left open shows the next run at its address.
const events = new EventSource("events");
events.addEventListener("run", ({ data }: MessageEvent<string>) => {
  page = new RunPage(JSON.parse(data) as RunInfo, viewport);
});
events.addEventListener("update", ({ data }: MessageEvent<string>) => page?.update(JSON.parse(data) as Update));
events.addEventListener("error", () => {
  if (document.body.dataset.state === "running") showState("disconnected");
});

const COMMANDS: { keys: string[]; button?: string; perform: () => void }[] = [
  { keys: ["+", "="], button: "zoom-in", perform: () => viewport.zoom(ZOOM_STEP) },
  { keys: ["-"], button: "zoom-out", perform: () => viewport.zoom(1 / ZOOM_STEP) },
  { keys: ["0"], button: "zoom-fit", perform: () => viewport.fit() },
  { keys: ["b"], button: "show-bottleneck", perform: () => page?.selectBottleneck() },
  { keys: ["Escape"], button: "deselect", perform: () => page?.select(undefined) },
  { keys: ["j"], perform: () => page?.move(1) },
  { keys: ["k"], perform: () => page?.move(-1) },
];
const MOVES_IN_TABLE = new Map(
  Object.entries({ ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }),
);

for (const { button, perform } of COMMANDS) if (button) byId(button).addEventListener("click", perform);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = byId("rows").contains(document.activeElement) ? MOVES_IN_TABLE.get(event.key) : undefined;
  const perform = rows ? () => page?.move(rows) : COMMANDS.find(({ keys }) => keys.includes(event.key))?.perform;
  if (!perform) return;
  event.preventDefault();
  perform();
});
