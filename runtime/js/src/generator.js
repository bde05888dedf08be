// Text from a language model. index.d.ts documents the members.
import { LOAD_OPTIONS, loadModel } from "./loading.js";
import {
  checkedCount,
  checkKeys,
  writeMessages,
  writeOptions,
  writeString,
  writeTokens,
} from "./text-arguments.js";

const FROM_LOAD = Symbol();
const PIECE = { text: 0, ending: 8, promptTokens: 12, reusedTokens: 16, writtenTokens: 20 };
/** By ef_ending. */
const ENDINGS = [null, "stop_token", "stop_string", "max_tokens", "context_full"];
// One frame of a display.
const MILLISECONDS_BETWEEN_PAUSES = 16;

/** Lets a page paint and handle events. A timer would be slowed in a hidden tab. */
function pause() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

export class Generator {
  #instance;
  #handle;
  #reply;

  static async load(source, options = {}) {
    checkKeys(options, ["context", ...LOAD_OPTIONS], "the options");
    const { context: asked, ...others } = options;
    const context = asked === undefined ? 0 : checkedCount(asked, "context", 1);
    return loadModel(source, others, (...loaded) => new Generator(FROM_LOAD, context, ...loaded));
  }

  constructor(token, context, instance, model, sameBits) {
    if (token !== FROM_LOAD) throw new TypeError("use `await Generator.load(source)`");
    if (!instance.exports.ef_generator_create) {
      throw new Error("this runtime was built without EDGEFLOW_TEXT");
    }
    instance.call("ef_generator_create", model, instance.threads, context, instance.result);
    this.#instance = instance;
    this.#handle = instance.word(instance.result);
    this.context = instance.exports.ef_generator_context(this.#handle);
    this.sameBits = sameBits;
    this.threads = instance.threads;
  }

  chat(messages, options = {}) {
    return this.#begin("chat", () => writeMessages(this.#instance, messages), options);
  }

  generate(text, options = {}) {
    return this.#begin("generate", () => writeString(this.#instance, text, "the text"), options);
  }

  // No token is being written during this call, so it is enough that the reply asks for no more tokens.
  cancel() {
    if (this.#reply) this.#reply.ending ??= "cancelled";
  }

  encode(text) {
    return this.#arrayFrom("encode", Int32Array, () => writeString(this.#instance, text, "the text"));
  }

  decode(tokens) {
    const instance = this.#instance;
    instance.scope(() => this.#call("decode", ...writeTokens(instance, tokens), instance.result));
    return instance.readText(instance.result);
  }

  feed(tokens) {
    const scores = this.#arrayFrom("feed", Float32Array, () => writeTokens(this.#instance, tokens));
    this.cancel();
    return scores;
  }

  reset() {
    this.#call("reset");
    this.cancel();
  }

  saveState() {
    return this.#instance.saveState("ef_generator_save_state", this.#handle);
  }

  restoreState(saved) {
    this.#instance.restoreState("ef_generator_restore_state", this.#handle, saved);
    this.cancel();
  }

  dispose() {
    this.cancel();
    this.#instance.dispose();
  }

  #begin(name, writePrompt, options) {
    const instance = this.#instance;
    instance.scope(() => {
      this.#call(name, ...writePrompt(), writeOptions(instance, this.#handle, options));
    });
    this.cancel();
    const reply = { ending: null, promptTokens: 0, reusedTokens: 0, writtenTokens: 0 };
    const pieces = this.#pieces(reply);
    reply[Symbol.asyncIterator] = () => pieces;
    this.#reply = reply;
    return reply;
  }

  async *#pieces(reply) {
    let nextPause = 0;
    try {
      while (reply.ending === null) {
        if (performance.now() >= nextPause) {
          await pause();
          nextPause = performance.now() + MILLISECONDS_BETWEEN_PAUSES;
          if (reply.ending !== null) return;
        }
        const text = this.#writeToken(reply);
        if (text) yield text;
      }
    } finally {
      reply.ending ??= "cancelled"; // the caller has left the loop
    }
  }

  /** Gives the token's text, and brings `reply` up to date. */
  #writeToken(reply) {
    const instance = this.#instance;
    this.#call("next", instance.result);
    const field = (name) => instance.word(instance.result + PIECE[name]);
    reply.ending = ENDINGS[field("ending")];
    for (const name of ["promptTokens", "reusedTokens", "writtenTokens"]) reply[name] = field(name);
    return instance.readText(instance.result + PIECE.text);
  }

  /** Calls a function that takes one array and gives another, and copies that. */
  #arrayFrom(name, ArrayType, writeArgument) {
    const instance = this.#instance;
    const [address, count] = [instance.result, instance.result + 4];
    instance.scope(() => this.#call(name, ...writeArgument(), address, count));
    return new ArrayType(instance.view.buffer, instance.word(address), instance.word(count)).slice();
  }

  #call(name, ...values) {
    this.#instance.call(`ef_generator_${name}`, this.#handle, ...values);
  }
}
