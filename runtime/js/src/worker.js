// One thread of a model. workers.js starts it, and it serves until it is terminated.
const port = globalThis.process?.getBuiltinModule?.("node:worker_threads").parentPort ?? globalThis;

port.addEventListener("message", ({ data: { module, memory, address, fault } }) => {
  const env = {
    memory,
    milliseconds: () => performance.now(),
    wait: (word, expected) => Atomics.wait(new Int32Array(memory.buffer, word >>> 0, 1), 0, expected),
  };
  const { exports } = new WebAssembly.Instance(module, { env });
  exports.__stack_pointer.value = address;
  port.postMessage("ready");
  try {
    exports.ef_wasm_serve(address);
  } finally {
    Atomics.store(fault, 0, 1);
  }
});
