import { clamp, contains, type Point, type Size } from "../src/flow/drawing/geometry.js";

const SCALE = { least: 0.02, legible: 0.7, most: 3 };
const DRAG_THRESHOLD = 4;

/** Pans and zooms a picture. Panning is the browser's own scrolling, so the keyboard, wheel and touch work as ever. */
export class Viewport {
  private picture: SVGSVGElement | undefined;
  private size: Size = { width: 1, height: 1 };
  private scale = 1;

  constructor(private readonly frame: HTMLElement) {
    frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.drag(event));
  }

  /** Starts with as much of the picture as can be read. */
  show(picture: SVGSVGElement, size: Size): void {
    this.picture = picture;
    this.size = size;
    this.frame.replaceChildren(picture);
    const whole = this.scaleToFit();
    const acrossOnly = Math.min((this.frame.clientWidth - 20) / size.width, 0.9);
    this.resize(whole >= SCALE.legible ? whole : Math.max(acrossOnly, SCALE.legible));
    const first = picture.querySelector(".shape");
    if (first) this.reveal(first, true);
    this.frame.scrollTop = 0;
  }

  /** Centres a part that is out of sight. Unlike `scrollIntoView`, it leaves the page where it is. */
  reveal(part: Element, evenIfSeen = false): void {
    const [outer, inner] = [this.frame, part].map((each) => each.getBoundingClientRect());
    if (contains(outer, inner) && !evenIfSeen) return;
    this.frame.scrollBy(
      inner.x - outer.x + (inner.width - outer.width) / 2,
      inner.y - outer.y + (inner.height - outer.height) / 2,
    );
  }

  fit(): void {
    this.resize(this.scaleToFit());
  }

  /** Keeps the part under `fixed`, by default the middle, where it is. */
  zoom(factor: number, fixed?: Point): void {
    const { frame, picture } = this;
    if (!picture) return;
    const outer = frame.getBoundingClientRect();
    const { x, y } = fixed ?? { x: outer.x + outer.width / 2, y: outer.y + outer.height / 2 };
    const before = picture.getBoundingClientRect();
    this.resize(this.scale * factor);
    const after = picture.getBoundingClientRect();
    const growth = after.width / before.width;
    frame.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
  }

  private scaleToFit(): number {
    const { offsetWidth, offsetHeight } = this.frame;
    return Math.min((offsetWidth - 2) / this.size.width, (offsetHeight - 2) / this.size.height, 1.15);
  }

  private resize(scale: number): void {
    this.scale = clamp(scale, SCALE.least, SCALE.most);
    this.picture?.setAttribute("width", String(this.size.width * this.scale));
    this.picture?.setAttribute("height", String(this.size.height * this.scale));
  }

  /** A pinch on a touchpad comes as a wheel with Ctrl. */
  private onWheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(Math.exp(-clamp(event.deltaY, -25, 25) / 100), event);
  }

  private drag(down: PointerEvent): void {
    const { frame } = this;
    if (down.pointerType !== "mouse" || down.button !== 0) return;
    const isOnScrollbar =
      down.target === frame && (down.offsetX > frame.clientWidth || down.offsetY > frame.clientHeight);
    if (isOnScrollbar) return;
    const { scrollLeft, scrollTop } = frame;
    const released = new AbortController();
    const follow = ({ x, y }: PointerEvent): void => {
      // Once the pointer is captured, letting go is no click on a node.
      if (Math.hypot(x - down.x, y - down.y) > DRAG_THRESHOLD) frame.setPointerCapture(down.pointerId);
      frame.scrollTo(scrollLeft + down.x - x, scrollTop + down.y - y);
    };
    addEventListener("pointermove", follow, { signal: released.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => released.abort(), { signal: released.signal });
    }
  }
}
