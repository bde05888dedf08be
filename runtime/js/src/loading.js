// From a source to a model in an instance of its own, so that the garbage collector frees it all.
import { engine } from "./engine.js";
import { InputError, ModelError } from "./errors.js";
import { Instance } from "./instance.js";
import { nameOf, readBytes } from "./sources.js";
import { checkKeys } from "./text-arguments.js";
import { canShareMemory, defaultThreads, Workers } from "./workers.js";

export const LOAD_OPTIONS = ["threads", "sameBits"];
const MOST_THREADS = 64;
// In pages of 64 KiB, as cmake/wasm.cmake links the modules.
const MEMORY_LIMITS = { initial: 32, maximum: 65536 };

function checkedOptions(options) {
  // `sources.map(Interpreter.load)` passes each index here.
  options = typeof options === "number" ? {} : (options ?? {});
  checkKeys(options, LOAD_OPTIONS, "the options");
  const { threads, sameBits = false } = options;
  const isCount = Number.isInteger(threads) && threads >= 1 && threads <= MOST_THREADS;
  if (threads !== undefined && !isCount) {
    throw new InputError(`threads must be a whole number from 1 to ${MOST_THREADS}, not ${threads}`);
  }
  if (typeof sameBits !== "boolean") throw new InputError("sameBits must be true or false");
  return { threads, sameBits };
}

/** Gives {instance, sameBits}. */
async function instantiate(threads, wantsSameBits) {
  const shared = threads > 1;
  const workers = shared ? new Workers(threads - 1) : undefined;
  try {
    const { module, sameBits } = await engine(shared, wantsSameBits);
    const memory = new WebAssembly.Memory({ ...MEMORY_LIMITS, shared });
    const env = {
      memory,
      milliseconds: () => performance.now(),
      wait: (address, expected) => workers.waitFor(memory, address, expected),
    };
    const { exports } = await WebAssembly.instantiate(module, { env });
    const instance = new Instance(exports, memory);
    await workers?.start(instance, module, memory);
    instance.workers = workers;
    return { instance, sameBits };
  } catch (error) {
    workers?.stop();
    throw error;
  }
}

async function instantiateFor({ threads, sameBits }) {
  if (!canShareMemory) return instantiate(1, sameBits);
  if (threads !== undefined) return instantiate(threads, sameBits);
  const byDefault = defaultThreads();
  if (byDefault === 1) return instantiate(1, sameBits);
  // Nobody asked for threads, so a page that forbids workers or has no room for them does without.
  return instantiate(byDefault, sameBits).catch(() => instantiate(1, sameBits));
}

/** Gives make(instance, the ef_model, whether it gives the same bits as other devices). */
export async function loadModel(source, options, make) {
  const loadFailure = (cause) => {
    if (cause instanceof InputError || cause instanceof RangeError) return cause;
    const message = `cannot open ${nameOf(source) || "the model"}: ${cause.message}`;
    return new ModelError(message, { cause });
  };
  const starting = instantiateFor(checkedOptions(options));
  try {
    const [{ instance, sameBits }, bytes] = await Promise.all([
      starting,
      readBytes(source).catch((cause) => Promise.reject(loadFailure(cause))),
    ]);
    try {
      const file = instance.write(bytes, instance.allocate(bytes.length));
      instance.call("ef_model_from_bytes", file, bytes.length, 0, 0, 0, instance.result);
      return make(instance, instance.word(instance.result), sameBits);
    } catch (cause) {
      throw loadFailure(cause);
    }
  } catch (error) {
    await starting.then(({ instance }) => instance.dispose()).catch(() => {});
    throw error;
  }
}
