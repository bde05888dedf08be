// In the page: loads one model into both engines, and lets them take turns.
import { Interpreter } from "./edgeflow/src/index.js";
import * as ort from "./onnxruntime/ort.wasm.min.mjs";

const TURN_MS = 150;
// The browser compiles hot code a second time, in the background.
const WARMING_TURNS = 4;
const ARRAY_TYPES = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array };

ort.env.wasm.numThreads = 1;

async function turn(run) {
  const times = [];
  for (const start = performance.now(); performance.now() - start < TURN_MS; ) {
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

/** `inputs` are [{name, dtype, shape, file}]. Gives each engine's times in milliseconds. */
export async function race({ inputs, turns }) {
  const [ours, theirs] = [{}, {}];
  for (const { name, dtype, shape, file } of inputs) {
    const data = new ARRAY_TYPES[dtype](await (await fetch(file)).arrayBuffer());
    ours[name] = { data, shape };
    theirs[name] = new ort.Tensor(dtype, data, shape);
  }
  const interpreter = await Interpreter.load("model.eflow");
  const session = await ort.InferenceSession.create("model.onnx", {
    executionProviders: ["wasm"],
    graphOptimizationLevel: "all",
  });
  const engines = { edgeflow: () => interpreter.run(ours), peer: () => session.run(theirs) };
  const [actual, expected] = [engines.edgeflow(), await engines.peer()];
  const errors = Object.keys(expected).map((name) =>
    relativeError(actual[name].data, expected[name].data),
  );
  const times = { edgeflow: [], peer: [] };
  for (let i = -WARMING_TURNS; i < turns; i++) {
    for (const [name, run] of Object.entries(engines)) {
      const measured = await turn(run);
      if (i >= 0) times[name].push(...measured);
    }
  }
  await session.release();
  return {
    ...times,
    error: Math.max(...errors),
    relaxed: interpreter.sameBits,
    version: ort.env.versions.web,
  };
}
