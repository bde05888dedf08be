// The canvas that a finger draws on. A stroke is a list of [x, y], in CSS pixels.

// Widths and opacities: a halo, and the ink.
const PEN = [[44, 0.05], [30, 0.1], [18, 1]];
const LEAST_STEP = 3;

export class Pad {
  strokes = [];
  #canvas;
  #onChange;
  #pointer;
  #frame;
  /** The size for which the strokes are placed. */
  #size;

  /** `onChange` is called at most once a frame. */
  constructor(canvas, onChange) {
    this.#canvas = canvas;
    this.#onChange = onChange;
    canvas.addEventListener("pointerdown", (event) => {
      if (this.#pointer !== undefined || event.button !== 0) return;
      this.#pointer = event.pointerId;
      canvas.setPointerCapture(event.pointerId);
      this.strokes.push([]);
      this.#extend(event);
    });
    canvas.addEventListener("pointermove", (event) => this.#extend(event));
    canvas.addEventListener("lostpointercapture", (event) => {
      if (event.pointerId === this.#pointer) this.#pointer = undefined;
    });
    // Else a quick stroke counts as a fling, and the browser swallows the tap that follows it.
    canvas.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
    new ResizeObserver(() => this.#resize()).observe(canvas);
    matchMedia("(prefers-color-scheme: light)").addEventListener("change", () => this.#paint());
  }

  clear() {
    this.strokes = [];
    this.#pointer = undefined;
    this.#changed();
  }

  /** When the phone is turned, the drawing keeps its place around the middle. */
  #resize() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (!width) return; // another page is shown
    const old = this.#size ?? { width, height };
    if (width !== old.width) {
      const scale = Math.min(width, height) / Math.min(old.width, old.height);
      const moved = ([x, y]) => [
        (x - old.width / 2) * scale + width / 2,
        (y - old.height / 2) * scale + height / 2,
      ];
      this.strokes = this.strokes.map((stroke) => stroke.map(moved));
    }
    this.#size = { width, height };
    this.#paint();
  }

  #extend(event) {
    if (event.pointerId !== this.#pointer) return;
    const { left, top } = this.#canvas.getBoundingClientRect();
    const stroke = this.strokes.at(-1);
    const between = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of between.length ? between : [event]) {
      const [x, y] = [Math.round(clientX - left), Math.round(clientY - top)];
      const last = stroke.at(-1);
      if (!last || Math.hypot(x - last[0], y - last[1]) >= LEAST_STEP) stroke.push([x, y]);
    }
    this.#changed();
  }

  #changed() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      this.#paint();
      this.#onChange();
    });
  }

  #paint() {
    const canvas = this.#canvas;
    const { clientWidth: width, clientHeight: height } = canvas;
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) {
      Object.assign(canvas, { width: across, height: down });
    }
    const pen = canvas.getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    const ink = pen.createLinearGradient(0, height * 0.2, width * 0.3, height * 0.9);
    const style = getComputedStyle(canvas);
    ink.addColorStop(0, style.getPropertyValue("--mint"));
    ink.addColorStop(1, style.getPropertyValue("--iris"));
    Object.assign(pen, { strokeStyle: ink, lineCap: "round", lineJoin: "round" });
    pen.beginPath();
    for (const stroke of this.strokes) {
      pen.moveTo(stroke[0][0] - 0.01, stroke[0][1]); // so that a single tap leaves a dot
      stroke.forEach(([x, y], i) => {
        const [nextX, nextY] = stroke[i + 1] ?? [x, y];
        pen.quadraticCurveTo(x, y, (x + nextX) / 2, (y + nextY) / 2);
      });
    }
    for (const [lineWidth, globalAlpha] of PEN) {
      Object.assign(pen, { lineWidth, globalAlpha }).stroke();
    }
  }
}
