// Checks a generator's arguments, and writes them as the structs of edgeflow.h in wasm32.
// The runtime checks ranges. Only what would change on the way there is refused here.
import { InputError } from "./errors.js";

const OPTIONS = { seed: 0, stop: 32, stopCount: 36, size: 40 };
const COUNTS = { maxTokens: 8, topK: 12 };
const FLOATS = { temperature: 16, topP: 20, minP: 24, repetitionPenalty: 28 };
const OPTION_NAMES = [...Object.keys(COUNTS), ...Object.keys(FLOATS), "seed", "stop"];

export function checkKeys(object, known, what) {
  if (typeof object !== "object" || object === null) {
    throw new InputError(`${what} must be an object`);
  }
  const unknown = Object.keys(object).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new InputError(`${what} cannot have "${unknown}", only ${known.join(", ")}`);
  }
}

export function checkedCount(value, name, least = 0) {
  if (Number.isInteger(value) && value >= least && value < 2 ** 31) return value;
  throw new InputError(`${name} must be a whole number from ${least} to 2^31 - 1, not ${value}`);
}

/** Gives [address, size]. */
export function writeString(instance, text, name) {
  if (typeof text !== "string") throw new InputError(`${name} must be a string`);
  return instance.writeText(text);
}

/** Gives [address, count]. */
export function writeTokens(instance, tokens) {
  if (!tokens?.[Symbol.iterator]) throw new InputError("tokens are a list of whole numbers");
  const checked = Int32Array.from([...tokens], (token) => checkedCount(token, "a token"));
  return [instance.write(checked), checked.length];
}

/** Gives [address, count] of an array of ef_message. */
export function writeMessages(instance, messages) {
  if (!Array.isArray(messages)) throw new InputError("messages are a list of {role, content}");
  const words = Array.from(messages, (message) => {
    checkKeys(message, ["role", "content"], "a message");
    const [role] = writeString(instance, message.role, "a message's role");
    if (message.role.includes("\0")) throw new InputError("a role cannot hold a NUL");
    return [role, ...writeString(instance, message.content, "a message's content")];
  });
  return [instance.write(Uint32Array.from(words.flat())), messages.length];
}

/** Gives the address of an ef_reply_options: the generator's defaults, with `options` over them. */
export function writeOptions(instance, generator, options) {
  checkKeys(options, OPTION_NAMES, "the options");
  const stop = [options.stop ?? []].flat();
  const stopWords = stop.flatMap((text) => writeString(instance, text, "stop"));
  const stopTexts = instance.write(Uint32Array.from(stopWords));
  const at = instance.temporary(OPTIONS.size);
  instance.call("ef_generator_defaults", generator, at);

  const view = instance.view;
  view.setUint32(at + OPTIONS.stop, stopTexts, true);
  view.setUint32(at + OPTIONS.stopCount, stop.length, true);
  view.setBigUint64(at + OPTIONS.seed, checkedSeed(options.seed ?? 0), true);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || value === null) continue;
    if (name in COUNTS) view.setInt32(at + COUNTS[name], checkedCount(value, name), true);
    if (name in FLOATS) view.setFloat32(at + FLOATS[name], checkedNumber(value, name), true);
  }
  return at;
}

function checkedNumber(value, name) {
  if (typeof value !== "number") throw new InputError(`${name} must be a number`);
  return value;
}

function checkedSeed(seed) {
  const isWhole = typeof seed === "bigint" || Number.isSafeInteger(seed);
  if (isWhole && seed >= 0 && seed < 2n ** 64n) return BigInt(seed);
  throw new InputError(`seed must be a whole number from 0 to 2^64 - 1, not ${seed}`);
}
