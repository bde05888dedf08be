// From strokes to the model's input, framed as MNIST is: 20 pixels long, centred by its mass.
// The pen is applied after scaling, so a small drawing and a large one give the same image.

export const SIDE = 28;
export const PIXELS = SIDE * SIDE;
const PATH_SIDE = 18;
const PEN_RADIUS = 1.2;

const moved = (strokes, move) => strokes.map((stroke) => stroke.map(move));

function inkSegment(image, [x0, y0], [x1, y1]) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const first = (a, b) => Math.max(0, Math.floor(Math.min(a, b) - PEN_RADIUS - 0.5));
  const end = (a, b) => Math.min(SIDE, Math.ceil(Math.max(a, b) + PEN_RADIUS + 0.5));
  for (let y = first(y0, y1); y < end(y0, y1); y++) {
    for (let x = first(x0, x1); x < end(x0, x1); x++) {
      const along = ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1);
      const t = Math.min(1, Math.max(0, along));
      const distance = Math.sqrt((x - x0 - t * dx) ** 2 + (y - y0 - t * dy) ** 2);
      const ink = Math.min(1, PEN_RADIUS + 0.5 - distance);
      image[y * SIDE + x] = Math.max(image[y * SIDE + x], ink);
    }
  }
}

function inked(strokes) {
  const image = new Float32Array(PIXELS);
  for (const stroke of strokes) {
    stroke.forEach((point, i) => inkSegment(image, stroke[i - 1] ?? point, point));
  }
  return image;
}

function fitted(strokes) {
  const points = strokes.flat();
  const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
    [Math.min, Math.max].map((pick) => points.map((p) => p[axis]).reduce((a, b) => pick(a, b))),
  );
  const scale = PATH_SIDE / Math.max(right - left, bottom - top, 1);
  return moved(strokes, ([x, y]) => [
    (x - (left + right) / 2) * scale + SIDE / 2,
    (y - (top + bottom) / 2) * scale + SIDE / 2,
  ]);
}

/** Takes at least one point. Gives SIDE by SIDE values from 0 to 1. */
export function imageOf(strokes) {
  const framed = fitted(strokes);
  let [mass, massX, massY] = [0, 0, 0];
  inked(framed).forEach((ink, i) => {
    mass += ink;
    massX += ink * (i % SIDE);
    massY += ink * Math.floor(i / SIDE);
  });
  const [dx, dy] = [SIDE / 2 - massX / mass, SIDE / 2 - massY / mass];
  return inked(moved(framed, ([x, y]) => [x + dx, y + dy]));
}

/** The drawing as the same hand might make it another time: a little turned, slanted or wider. */
export function varied(strokes) {
  const [turn, slant, stretch] = [0.15, 0.15, 0.2].map((most) => most * (2 * Math.random() - 1));
  return moved(strokes, ([x, y]) => [x * (1 + stretch) + y * (turn + slant), y - x * turn]);
}
