import { styleSheet } from "../src/flow/drawing/theme.js";
import type { RunInfo, Update } from "../src/inspector/protocol.js";
import { byId } from "./dom.js";
import { FlowBrowser } from "./flow-browser.js";
import { showDisconnected } from "./heading.js";
import { RunPage } from "./run-page.js";
import { Viewport } from "./viewport.js";

const ZOOM_STEP = 1.25;

const notation = new CSSStyleSheet();
notation.replaceSync(styleSheet());
document.adoptedStyleSheets = [notation];

const viewport = new Viewport(byId("canvas"));
let page: RunPage | undefined;
const flows = new FlowBrowser((addresses) => page?.markFlow(addresses));

// The browser reconnects by itself, so a page that is left open shows the next run at its address.
const events = new EventSource("events");
events.addEventListener("run", ({ data }: MessageEvent<string>) => {
  const run = JSON.parse(data) as RunInfo;
  if (page?.shows(run)) page.startOver(run);
  else page = new RunPage(run, viewport);
  flows.setEnabled(run.isService);
});
events.addEventListener("update", ({ data }: MessageEvent<string>) => page?.update(JSON.parse(data) as Update));
events.addEventListener("error", showDisconnected);
byId("search").addEventListener("input", () => page?.render());

const COMMANDS: { keys: string[]; button?: string; perform: () => void }[] = [
  { keys: ["+", "="], button: "zoom-in", perform: () => viewport.zoom(ZOOM_STEP) },
  { keys: ["-"], button: "zoom-out", perform: () => viewport.zoom(1 / ZOOM_STEP) },
  { keys: ["0"], button: "zoom-fit", perform: () => viewport.fit() },
  { keys: ["b"], button: "show-bottleneck", perform: () => page?.selectBottleneck() },
  { keys: ["Escape"], button: "deselect", perform: () => page?.select(undefined) },
  { keys: ["/"], perform: () => byId("search").focus() },
  { keys: ["j"], perform: () => page?.move(1) },
  { keys: ["k"], perform: () => page?.move(-1) },
];
const MOVES_IN_TABLE = new Map(
  Object.entries({ ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }),
);

for (const { button, perform } of COMMANDS) if (button) byId(button).addEventListener("click", perform);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement) return;
  const rows = byId("rows").contains(document.activeElement) ? MOVES_IN_TABLE.get(event.key) : undefined;
  const perform = rows ? () => page?.move(rows) : COMMANDS.find(({ keys }) => keys.includes(event.key))?.perform;
  if (!perform) return;
  event.preventDefault();
  perform();
});
