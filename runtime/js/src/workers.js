// The workers that share one instance's memory. Each runs worker.js, and the runtime's thread pool
// does the rest.

// Not an import, which a bundler would try to resolve for the browser.
const nodeThreads = globalThis.process?.getBuiltinModule?.("node:worker_threads");
const isIsolatedPage = globalThis.crossOriginIsolated === true && "SharedArrayBuffer" in globalThis;
// A page's main thread must not sleep.
const maySleep = globalThis.document === undefined;

// A phone seldom has more fast cores than this.
const MOST_DEFAULT_THREADS = 4;
// For all the models together, so that a page which loads many does not run out of workers.
const MOST_DEFAULT_WORKERS = 12;
const MILLISECONDS_BETWEEN_CHECKS = 100;

let workersInUse = 0;
const abandoned = new FinalizationRegistry((workers) => workers.stop());

export const canShareMemory = isIsolatedPage || nodeThreads !== undefined;

export function defaultThreads() {
  if (!isIsolatedPage) return 1;
  const spareWorkers = Math.max(MOST_DEFAULT_WORKERS - workersInUse, 0);
  return Math.min(navigator.hardwareConcurrency || 1, MOST_DEFAULT_THREADS, 1 + spareWorkers);
}

function newWorker() {
  // It takes none of this process's options, since those such as --input-type would stop it.
  if (nodeThreads) {
    return new nodeThreads.Worker(new URL("./worker.js", import.meta.url), { execArgv: [] });
  }
  // Written out in full, so that bundlers find the file.
  return new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
}

/** Settles when the worker says that it is ready, or fails. */
function readiness(worker) {
  return new Promise((resolve, reject) => {
    const fail = (error) => {
      reject(new Error(`cannot start a thread: ${error.message || "worker.js did not load"}`));
    };
    if (nodeThreads) worker.once("message", resolve).on("error", fail);
    else Object.assign(worker, { onmessage: resolve, onerror: fail });
  });
}

export class Workers {
  #all = [];
  #stopped = false;
  /** A worker that has failed sets this to 1. */
  #fault = new Int32Array(new SharedArrayBuffer(4));

  constructor(count) {
    this.count = count;
    workersInUse += count;
  }

  /** They stop when `instance` is collected, if not before. So nothing here may keep it alive. */
  async start(instance, module, memory) {
    abandoned.register(instance, this);
    const ready = [];
    for (let i = 0; i < this.count; i++) {
      const address = instance.exports.ef_wasm_add_worker() >>> 0;
      if (!address) throw new RangeError("out of memory: no room for a thread's stack");
      const worker = newWorker();
      this.#all.push(worker);
      worker.postMessage({ module, memory, address, fault: this.#fault });
      ready.push(readiness(worker));
    }
    await Promise.all(ready);
    // Node exits without waiting for them.
    for (const worker of this.#all) worker.unref?.();
  }

  /** The calling thread's `wait`, of platform/wasm_threads.h. */
  waitFor(memory, address, expected) {
    if (Atomics.load(this.#fault, 0)) throw new Error("one of the model's threads has failed");
    if (!maySleep) return;
    const word = new Int32Array(memory.buffer, address >>> 0, 1);
    Atomics.wait(word, 0, expected, MILLISECONDS_BETWEEN_CHECKS);
  }

  stop() {
    if (this.#stopped) return;
    this.#stopped = true;
    workersInUse -= this.count;
    for (const worker of this.#all.splice(0)) worker.terminate();
  }
}
