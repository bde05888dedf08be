// node replay.mjs REQUESTS RESULTS, in the formats of tests/support/replay.py. Prints `sameBits`.
import { readFileSync, writeFileSync } from "node:fs";
import { InputError, Interpreter } from "../../runtime/js/src/index.js";
import { ARRAY_TYPES, DTYPES } from "../../runtime/js/src/tensors.js";

const requests = readFileSync(process.argv[2]);
const results = [];
let place = 0;

const number = () => Number(requests.readBigUInt64LE((place += 8) - 8));
const putNumbers = (...numbers) => results.push(new Uint8Array(BigUint64Array.from(numbers, BigInt).buffer));

function bytes() {
  const length = number();
  return new Uint8Array(requests.subarray(place, (place += length)));
}

function putBytes(data) {
  putNumbers(data.byteLength);
  results.push(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
}

function tensor() {
  const ArrayType = ARRAY_TYPES[DTYPES[number()]];
  return { shape: Array.from({ length: number() }, number), data: new ArrayType(bytes().buffer) };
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
    putBytes(Buffer.from(error.message));
  }
}

let interpreter;
for (let jobs = number(); jobs > 0; jobs--) {
  interpreter = await Interpreter.load(bytes());
  number(); // the size of an arena, which this build has no use for
  for (let runs = number(); runs > 0; runs--) replayRun(interpreter);
}
writeFileSync(process.argv[3], Buffer.concat(results));
console.log(interpreter.sameBits);
