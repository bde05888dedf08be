// Runs the requests of tests/support/replay.py, in Node or in a page.
import { InputError, Interpreter } from "./src/index.js";
import { ARRAY_TYPES, DTYPES } from "./src/tensors.js";

let requests, place, results;

const number = () => Number(requests.getBigUint64((place += 8) - 8, true));
const putNumbers = (...numbers) => results.push(BigUint64Array.from(numbers, BigInt));

function bytes() {
  const length = number();
  return requests.buffer.slice(place, (place += length));
}

function putBytes(data) {
  putNumbers(data.byteLength);
  results.push(data);
}

function tensor() {
  const ArrayType = ARRAY_TYPES[DTYPES[number()]];
  return { shape: Array.from({ length: number() }, number), data: new ArrayType(bytes()) };
}

function replayRun(interpreter) {
  const [name, { inputs, outputs }] = Object.entries(interpreter.signatures)[number()];
  const feeds = Object.fromEntries(inputs.map((spec) => [spec.name, tensor()]));
  try {
    const given = interpreter.run(feeds, name);
    putNumbers(0, outputs.length);
    for (const { dtype, shape, data } of outputs.map((spec) => given[spec.name])) {
      putNumbers(DTYPES.indexOf(dtype), shape.length, ...shape);
      putBytes(data);
    }
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    putNumbers(1);
    putBytes(new TextEncoder().encode(error.message));
  }
}

/** Gives the results. Each model is loaded with `options`, and must then have those values. */
export async function replay(requestBytes, options) {
  [requests, place, results] = [new DataView(new Uint8Array(requestBytes).buffer), 0, []];
  for (let jobs = number(); jobs > 0; jobs--) {
    const interpreter = await Interpreter.load(bytes(), options);
    for (const [name, value] of Object.entries(options)) {
      if (interpreter[name] !== value) throw new Error(`${name} is ${interpreter[name]}`);
    }
    number(); // the size of an arena, which this build has no use for
    for (let runs = number(); runs > 0; runs--) replayRun(interpreter);
    interpreter.dispose();
  }
  return new Uint8Array(await new Blob(results).arrayBuffer());
}
