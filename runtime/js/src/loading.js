// From a source to a model in an instance of its own, so that the garbage collector frees it all.
import { engine } from "./engine.js";
import { InputError, ModelError } from "./errors.js";
import { Instance } from "./instance.js";
import { nameOf, readBytes } from "./sources.js";

/** Gives make(instance, the ef_model, whether multiply-adds are fused). */
export async function loadModel(source, make) {
  const loadFailure = (cause) => {
    if (cause instanceof InputError || cause instanceof RangeError) return cause;
    const message = `cannot open ${nameOf(source) || "the model"}: ${cause.message}`;
    return new ModelError(message, { cause });
  };
  const [{ module, fused }, bytes] = await Promise.all([
    engine(),
    readBytes(source).catch((cause) => Promise.reject(loadFailure(cause))),
  ]);
  const { exports } = await WebAssembly.instantiate(module);
  try {
    const instance = new Instance(exports);
    const file = instance.write(bytes, instance.allocate(bytes.length));
    instance.call("ef_model_from_bytes", file, bytes.length, 0, 0, 0, instance.result);
    return make(instance, instance.word(instance.result), fused);
  } catch (cause) {
    throw loadFailure(cause);
  }
}
