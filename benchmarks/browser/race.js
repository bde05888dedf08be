// In the page: loads one model into each engine that can read it, and lets them take turns.
const TURN_MS = 200;
// Lets the last engine's spinning threads go to sleep.
const REST_MS = 50;
// The browser compiles hot code a second time, in the background.
const WARMING_TURNS = 4;
const ARRAY_TYPES = {
  float32: Float32Array,
  int8: Int8Array,
  int32: Int32Array,
  int64: BigInt64Array,
};

// Each engine gives a function that takes the inputs in, runs, and gives a typed array for each
// output. So all three pay for those copies.
const ENGINES = {
  async edgeflow(inputs, threads) {
    const { Interpreter } = await import("./edgeflow/src/index.js");
    const model = await Interpreter.load("model.eflow", { threads });
    if (model.threads !== threads || !model.sameBits) throw new Error("threads or FMA are missing");
    const feeds = Object.fromEntries(model.inputs.map(({ name }, i) => [name, inputs[i]]));
    return () => Object.values(model.run(feeds)).map((output) => output.data);
  },

  async "onnxruntime-web"(inputs, threads) {
    const ort = await import("./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
    ort.env.wasm.numThreads = threads;
    const options = { executionProviders: ["wasm"], graphOptimizationLevel: "all" };
    const session = await ort.InferenceSession.create("model.onnx", options);
    const tensors = inputs.map(({ dtype, data, shape }) => new ort.Tensor(dtype, data, shape));
    const feeds = Object.fromEntries(session.inputNames.map((name, i) => [name, tensors[i]]));
    return async () => {
      const outputs = await session.run(feeds);
      return session.outputNames.map((name) => outputs[name].data);
    };
  },

  async "LiteRT.js"(inputs, threads) {
    const { loadAndCompile, loadLiteRt, Tensor } = await import("@litertjs/core");
    await loadLiteRt("./node_modules/@litertjs/core/wasm/", { threads: threads > 1 });
    const options = { accelerator: "wasm", cpuOptions: { numThreads: threads } };
    const model = await loadAndCompile("model.tflite", options);
    return async () => {
      const feeds = inputs.map(({ data, shape }) => new Tensor(data, shape));
      const outputs = await model.run(feeds);
      const arrays = outputs.map((output) => output.toTypedArray());
      for (const tensor of [...feeds, ...outputs]) tensor.delete();
      return arrays;
    };
  },
};

async function fetchTensor({ dtype, shape, file }) {
  return { dtype, shape, data: new ARRAY_TYPES[dtype](await (await fetch(file)).arrayBuffer()) };
}

/** The times of at least two runs, after one that fills the caches. */
async function turn(run) {
  await new Promise((resolve) => setTimeout(resolve, REST_MS));
  await run();
  const times = [];
  for (let total = 0; total < TURN_MS || times.length < 2; total += times.at(-1)) {
    const before = performance.now();
    await run();
    times.push(performance.now() - before);
  }
  return times;
}

function relativeError(actual, expected) {
  let [error, size] = [0, 0];
  expected.forEach((value, i) => {
    error += (actual[i] - value) ** 2;
    size += value ** 2;
  });
  return actual.length === expected.length ? Math.sqrt(error / size) : Infinity;
}

/** Tensors are [{dtype, shape, file}]. Gives each engine's error, and its times in milliseconds. */
export async function race({ engines, inputs, expected, threads, turns }) {
  [inputs, expected] = await Promise.all(
    [inputs, expected].map((tensors) => Promise.all(tensors.map(fetchTensor))),
  );
  const [runs, results] = [{}, {}];
  for (const name of engines) {
    runs[name] = await ENGINES[name](inputs, threads);
    const outputs = await runs[name]();
    const errors = expected.map(({ data }, i) => relativeError(outputs[i], data));
    results[name] = { error: Math.max(...errors), times: [] };
  }
  for (let i = -WARMING_TURNS; i < turns; i++) {
    for (const name of engines) {
      const times = await turn(runs[name]);
      if (i >= 0) results[name].times.push(...times);
    }
  }
  return results;
}
