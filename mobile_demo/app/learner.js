// Teaches the models a correction through their `train` signature, and keeps what they learned.
import { imageOf, PIXELS, varied } from "./raster.js";

const STORAGE_KEY = "edgeflow digits";
const MOST_LESSONS = 50;
// A batch mixes the new drawing with earlier lessons and stock digits, or those would be forgotten.
const BATCH = { latest: 6, earlier: 6, stock: 20 };
// The first few steps teach the drawing, and the rest mend what those did to the other digits.
const STEPS = { aFrame: 4, least: 40, most: 400 };
const SURE_ENOUGH = 0.85;
// Two drawings count as one shape from this cosine between their features. Less is enough if the
// later one was misread as the digit that the earlier one taught.
const SAME_SHAPE = { always: 0.85, ifMisread: 0.7 };

const anyBelow = (limit) => Math.floor(Math.random() * limit);
const nextFrame = () => new Promise(requestAnimationFrame);
const dot = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0);
const cosine = (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));

export const scoresOf = (model, image) => model.run({ image }, "infer").scores.data;
export const bestOf = (scores) => scores.indexOf(Math.max(...scores));

/** Whether the later lesson gives the same shape another digit. */
function overrules(later, earlier) {
  const least = later.readAs === earlier.digit ? SAME_SHAPE.ifMisread : SAME_SHAPE.always;
  return later.digit !== earlier.digit && cosine(later.features, earlier.features) >= least;
}

/** Those that no later one overrules. */
function standing(lessons) {
  return lessons.filter((lesson, i) => !lessons.slice(i + 1).some((later) => overrules(later, lesson)));
}

export class Learner {
  /** Oldest first. Each is {strokes, features, readAs, digit}, and the `state` that it led to. */
  lessons = [];
  #models;
  #stock;

  /** The interpreters have the same states. `stock` holds the digits 0, 1, ... 9, 0, ... as bytes. */
  constructor(models, stock) {
    this.#models = models;
    this.#stock = Float32Array.from(stock, (byte) => byte / 255);
    try {
      this.#returnTo(JSON.parse(localStorage.getItem(STORAGE_KEY)).lessons);
    } catch {
      // Nothing was saved, storage is off, or the state is that of another version of the model.
    }
  }

  /** Trains `model`, calling `onProgress` each frame. Gives {steps, learned, overruled, saved}. */
  async learn(model, strokes, digit, onProgress) {
    const image = imageOf(strokes);
    const lesson = {
      strokes: structuredClone(strokes),
      features: [...this.#models[0].run({ image }, "infer").features.data],
      readAs: bestOf(scoresOf(model, image)),
      digit,
    };
    const before = standing(this.lessons);
    const earlier = before.filter((other) => !overrules(lesson, other));
    const overruled = earlier.length < before.length;
    // Only a fresh start leaves no trace of what was overruled.
    if (overruled) model.resetState();

    const isRemembered = (other) => bestOf(scoresOf(model, imageOf(other.strokes))) === other.digit;
    let [steps, learned] = [0, false];
    do {
      for (let i = 0; i < STEPS.aFrame; i++) model.run(this.#batch(lesson, earlier), "train");
      steps += STEPS.aFrame;
      learned = scoresOf(model, image)[digit] >= SURE_ENOUGH;
      onProgress();
      await nextFrame();
    } while (steps < STEPS.least || (steps < STEPS.most && !(learned && earlier.every(isRemembered))));

    this.#shareState(model);
    lesson.state = [...this.#models[0].saveState()];
    this.lessons = [...this.lessons, lesson].slice(-MOST_LESSONS);
    return { steps, learned, overruled, saved: this.#save() };
  }

  /** Takes back the last `count` lessons. Gives whether that was saved. */
  undo(count) {
    this.#returnTo(this.lessons.slice(0, -count));
    return this.#save();
  }

  #returnTo(lessons) {
    const [first] = this.#models;
    if (lessons.length) first.restoreState(Uint8Array.from(lessons.at(-1).state));
    else first.resetState();
    this.#shareState(first);
    this.lessons = lessons;
  }

  #batch(lesson, earlier) {
    const drawn = ({ strokes, digit }) => [imageOf(varied(strokes)), digit];
    const stocked = (i) => [this.#stock.subarray(i * PIXELS, (i + 1) * PIXELS), i % 10];
    const some = (length, make) => Array.from({ length }, make);
    const rows = [
      ...some(BATCH.latest, () => drawn(lesson)),
      ...some(earlier.length && BATCH.earlier, () => drawn(earlier[anyBelow(earlier.length)])),
      ...some(BATCH.stock, () => stocked(anyBelow(this.#stock.length / PIXELS))),
    ];
    const image = new Float32Array(rows.length * PIXELS);
    rows.forEach(([pixels], row) => image.set(pixels, row * PIXELS));
    return { image, digit: rows.map(([, digit]) => digit) };
  }

  #shareState(source) {
    const state = source.getState();
    for (const model of this.#models) model.setState(state);
  }

  #save() {
    const { lessons } = this;
    try {
      // Removing works even where the storage is full.
      if (lessons.length) localStorage.setItem(STORAGE_KEY, JSON.stringify({ lessons }));
      else localStorage.removeItem(STORAGE_KEY);
      return true;
    } catch {
      return false;
    }
  }
}
