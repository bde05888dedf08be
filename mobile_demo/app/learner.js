// Teaches the models a correction through their `train` signature, and keeps what they learned.
import { imageOf, PIXELS, varied } from "./raster.js";

const STORAGE_KEY = "edgeflow digits";
const MOST_LESSONS = 50;
// A batch mixes the new drawing with earlier lessons and stock digits, or those would be forgotten.
const BATCH = { latest: 6, earlier: 6, stock: 20 };
// The first few steps teach the drawing, and the rest mend what those did to the other digits.
const STEPS = { aFrame: 4, least: 40, most: 400 };
const SURE_ENOUGH = 0.85;

const anyBelow = (limit) => Math.floor(Math.random() * limit);
const nextFrame = () => new Promise(requestAnimationFrame);

export const scoresOf = (model, image) => model.run({ image }, "infer").scores.data;

export class Learner {
  /** Each is {strokes, digit}. */
  lessons = [];
  #models;
  #stock;

  /** The interpreters have the same states. `stock` holds the digits 0, 1, ... 9, 0, ... as bytes. */
  constructor(models, stock) {
    this.#models = models;
    this.#stock = Float32Array.from(stock, (byte) => byte / 255);
    try {
      const { lessons, state } = JSON.parse(localStorage.getItem(STORAGE_KEY));
      models[0].restoreState(Uint8Array.from(state));
      this.#shareState(models[0]);
      this.lessons = lessons;
    } catch {
      // Nothing was saved, storage is off, or the state is that of another version of the model.
    }
  }

  /** Trains `model`, calling `onProgress` each frame. Gives {steps, learned, saved}. */
  async learn(model, strokes, digit, onProgress) {
    const lesson = { strokes: structuredClone(strokes), digit };
    // Correcting one drawing twice takes back the first correction.
    const text = JSON.stringify(strokes);
    const earlier = this.lessons.filter((other) => JSON.stringify(other.strokes) !== text);
    const image = imageOf(strokes);
    let [steps, learned] = [0, false];
    while (steps < (learned ? STEPS.least : STEPS.most)) {
      for (let i = 0; i < STEPS.aFrame; i++) model.run(this.#batch(lesson, earlier), "train");
      steps += STEPS.aFrame;
      learned = scoresOf(model, image)[digit] >= SURE_ENOUGH;
      onProgress();
      await nextFrame();
    }
    this.#shareState(model);
    this.lessons = [...earlier, lesson].slice(-MOST_LESSONS);
    return { steps, learned, saved: this.#save() };
  }

  forget() {
    this.lessons = [];
    for (const model of this.#models) model.resetState();
    this.#save();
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
    const state = [...this.#models[0].saveState()];
    try {
      localStorage.setItem(STORAGE_KEY, JSON.stringify({ lessons: this.lessons, state }));
      return true;
    } catch {
      return false;
    }
  }
}
