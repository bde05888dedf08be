// Loads, self-tests and times a file away from the page, since a large model takes seconds.
import { InputError, Interpreter } from "./edgeflow/src/index.js";
import { latencyOf, selfTestOf } from "./measuring.js";

const TIMING_MS = 600;
// The first axis, if free, is 1. Other free axes get the first of these that the model accepts.
const FREE_SIZES = [64, 224, 1];
const ODD_TYPES = {
  bool: Uint8Array,
  float16: Uint16Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
};
const FLOAT16_ONE = 0x3c00;

function sampleFor({ dtype, shape: declared }, free) {
  const shape = declared.map((size, axis) => (typeof size === "number" ? size : axis ? free : 1));
  const count = shape.reduce((product, size) => product * size, 1);
  // In the port's own type, or converting it would be timed too.
  const ArrayType = ODD_TYPES[dtype] ?? self[`${dtype[0].toUpperCase()}${dtype.slice(1)}Array`];
  const data = new ArrayType(count).fill(dtype.endsWith("int64") ? 1n : 1);
  if (dtype === "float16") return { shape, data: data.fill(FLOAT16_ONE) };
  return { shape, data: dtype.startsWith("float") ? data.map(Math.random) : data };
}

/** Gives {ports, latency}, or {ports, failure}. A port is [name, its type and shape]. */
function timed(model, name) {
  const { inputs, outputs } = model.signatures[name];
  const listed = (specs, tensors) =>
    specs.map(({ name, dtype, shape }) => {
      const sizes = (tensors?.[name].shape ?? shape).map((size) => size ?? "?");
      return [name, `${dtype}[${sizes.join(", ")}]`];
    });
  let failure;
  for (const free of FREE_SIZES) {
    try {
      const feeds = Object.fromEntries(inputs.map((spec) => [spec.name, sampleFor(spec, free)]));
      const run = () => {
        model.resetState(); // a state that grows would slow each run more
        return model.run(feeds, name);
      };
      const ports = [...listed(inputs, feeds), ...listed(outputs, run())];
      return { ports, latency: latencyOf(run, TIMING_MS) };
    } catch (error) {
      failure ??= error.message;
      if (!(error instanceof InputError)) break;
    }
  }
  return { ports: listed([...inputs, ...outputs]), failure };
}

self.addEventListener("message", async ({ data: file }) => {
  try {
    const model = await Interpreter.load(file, { threads: 1 });
    const metadata = Object.entries(model.metadata);
    self.postMessage({ kind: "model", verdict: selfTestOf(model), metadata });
    for (const name of Object.keys(model.signatures)) {
      self.postMessage({ kind: "signature", name, ...timed(model, name) });
    }
  } catch (error) {
    self.postMessage({ kind: "error", message: error.message });
  }
  self.postMessage({ kind: "end" });
});
