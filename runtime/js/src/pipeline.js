// A model's whole task. index.d.ts documents the members.
import { InputError } from "./errors.js";
import { loadModel } from "./loading.js";
import { writeAudio, writeImage } from "./media.js";
import { checkKeys, writeString } from "./text-arguments.js";

const FROM_LOAD = Symbol();
/** By ef_medium and ef_answer. */
const MEDIA = [null, "image", "text", "audio"];
const ANSWERS = [null, "classes", "detections", "values", "transcript"];
// ef_prediction and ef_result, as wasm32 lays them out.
const PREDICTION = { label: 0, index: 4, score: 8, size: 28 };
const BOX = { left: 12, top: 16, right: 20, bottom: 24 };
// prettier-ignore
const RESULT = {
  predictions: 0, predictionCount: 4, values: 8, valueCount: 12, rank: 16, shape: 24, text: 88,
  readTokens: 96, droppedTokens: 100, unfinishedWindows: 104,
};

export class Pipeline {
  #instance;
  #handle;

  static load(source, options) {
    return loadModel(source, options, (...loaded) => new Pipeline(FROM_LOAD, ...loaded));
  }

  constructor(token, instance, model, sameBits) {
    if (token !== FROM_LOAD) throw new TypeError("use `await Pipeline.load(source)`");
    instance.call("ef_pipeline_create", model, instance.threads, 0, 0, instance.result);
    this.#instance = instance;
    this.#handle = instance.word(instance.result);
    this.medium = MEDIA[instance.exports.ef_model_medium(model)];
    this.answer = ANSWERS[instance.exports.ef_model_answer(model)];
    this.labels = instance.labels(model);
    this.sameBits = sameBits;
    this.threads = instance.threads;
  }

  run(sample, options = {}) {
    const instance = this.#instance;
    checkKeys(options, ["sampleRate", "channels", "language"], "the options");
    if (this.medium === "audio") {
      return this.#run("audio", () => [writeAudio(instance, sample, options)]);
    }
    const [option] = Object.keys(options);
    if (option) throw new InputError(`this model takes no sound, so it has no ${option}`);
    if (this.medium === "image") return this.#run("image", () => [writeImage(instance, sample)]);
    if (Array.isArray(sample)) return Array.from(sample, (text) => this.#runText(text));
    return this.#runText(sample);
  }

  dispose() {
    this.#instance.dispose();
  }

  #runText(text) {
    if (typeof text !== "string") {
      throw new InputError("this model takes text, as a string or a list of strings");
    }
    if (/\p{Surrogate}/u.test(text)) throw new InputError("the text has half a surrogate pair");
    return this.#run("text", () => writeString(this.#instance, text, "the text"));
  }

  #run(medium, writeSample) {
    const instance = this.#instance;
    return instance.scope(() => {
      instance.call(`ef_pipeline_run_${medium}`, this.#handle, ...writeSample(), instance.result);
      return this.#readResult(instance.result);
    });
  }

  #readResult(at) {
    const instance = this.#instance;
    const field = (name) => instance.word(at + RESULT[name]);
    return {
      predictions: Array.from({ length: field("predictionCount") }, (_, i) =>
        this.#readPrediction(field("predictions") + i * PREDICTION.size),
      ),
      values: new Float32Array(instance.view.buffer, field("values"), field("valueCount")).slice(),
      shape: [...instance.sizes(at + RESULT.shape, field("rank"))],
      text: instance.readText(at + RESULT.text),
      readTokens: field("readTokens"),
      droppedTokens: field("droppedTokens"),
      unfinishedWindows: field("unfinishedWindows"),
    };
  }

  #readPrediction(at) {
    const instance = this.#instance;
    const float = (offset) => instance.view.getFloat32(at + offset, true);
    const index = instance.word(at + PREDICTION.index);
    const label = this.labels[index] ?? instance.text(instance.word(at + PREDICTION.label));
    const prediction = { label, index, score: float(PREDICTION.score) };
    if (this.answer !== "detections") return prediction;
    const sides = Object.entries(BOX).map(([side, offset]) => [side, float(offset)]);
    return { ...prediction, box: Object.fromEntries(sides) };
  }
}
