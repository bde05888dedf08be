// The interface, in Node and in pages. test_package.py writes the models into the working folder.
import assert from "node:assert/strict";
import { test } from "node:test";
import { InputError, Interpreter, ModelError } from "../../runtime/js/src/index.js";
import { readBytes } from "../../runtime/js/src/sources.js";

const failure = (Kind, pattern) => (error) => error instanceof Kind && pattern.test(error.message);
const numbers = (tensor) => [...tensor.data];
const affineBytes = await readBytes("affine é.eflow");

test("a model loads from an address, a response, a blob or any view of bytes", async () => {
  const padded = new Uint8Array([7, ...affineBytes, 7]);
  for (const source of [
    "affine é.eflow",
    new Response(affineBytes),
    new Blob([affineBytes]),
    padded.slice(1, -1).buffer,
    padded.subarray(1, -1),
  ]) {
    assert.deepEqual(numbers((await Interpreter.load(source)).run({ x: [1, 2, 3] }).y), [3, 5, 7]);
  }
});

test("what is not a whole model is refused with its cause", async () => {
  const flipped = Uint8Array.from(affineBytes, (byte, i) => (i === 40 ? byte ^ 1 : byte));
  for (const [source, pattern] of [
    ["absent.eflow", /cannot open absent.eflow.*(no such file|404)/],
    [new Uint8Array(0), /empty/],
    [affineBytes.subarray(0, -1), /cut short/],
    [new File([flipped], "sent.eflow"), /sent.eflow.*checksum/],
  ]) {
    await assert.rejects(Interpreter.load(source), failure(ModelError, pattern));
  }
  await assert.rejects(Interpreter.load(5), InputError);
  assert.throws(() => new Interpreter(affineBytes), /Interpreter.load/);
});

test("ports, signatures and metadata are described", async () => {
  const model = await Interpreter.load(affineBytes);
  const port = { dtype: "float32", shape: ["batch", 3], scale: 0, zeroPoint: 0 };
  assert.deepEqual(model.signatures.main, {
    inputs: [{ name: "x", ...port }],
    outputs: [{ name: "y", ...port }],
    states: [],
    independentRows: true,
  });
  assert.deepEqual(Object.entries(model.metadata), [["__proto__", "数字 ✓"]]);
  assert.equal(model.metadata.constructor, undefined);
});

test("outputs are the caller's own, also after the memory has grown", async () => {
  const model = await Interpreter.load(affineBytes);
  const first = model.run({ x: new Float64Array([1, 2, 3]) }).y;
  const large = model.run({ x: new Float32Array(3_000_000).fill(4) }).y;
  assert.deepEqual(first, { dtype: "float32", shape: [1, 3], data: new Float32Array([3, 5, 7]) });
  assert.deepEqual([large.shape, new Set(large.data)], [[1_000_000, 3], new Set([9])]);
  assert.deepEqual(numbers(model.run({ x: first }).y), [7, 11, 15]);
  assert.deepEqual(model.run({ x: [] }).y.shape, [0, 3]);
});

test("an input that would lose something is refused by name", async () => {
  const [affine, lookup] = await Promise.all([affineBytes, "lookup.eflow"].map(Interpreter.load));
  const one = (id) => ({ data: [id], shape: [1, 1] });
  assert.deepEqual(numbers(lookup.run({ ids: one(3), mask: one(true) }).total), [6, 7]);
  for (const [model, feeds, pattern] of [
    [affine, new Float32Array(3), /object of inputs by name: \{x\}/],
    [affine, {}, /missing input "x"/],
    [affine, { z: [1] }, /no input "z"; it has "x"/],
    [affine, { x: null }, /"x" must be float32\[batch, 3\], so pass a typed array/],
    [affine, { x: [1, 2, 3, 4] }, /4 elements do not fill/],
    [affine, { x: [1, "2", 3] }, /element 1/],
    [affine, { x: [1, 2, 1e39] }, /cannot hold 1e\+39/],
    [affine, { x: { data: [1, 2, 3], shape: [3] } }, /not of shape \[3\]/],
    [affine, { x: { data: [1, 2, 3], shape: [2, 3] } }, /3 elements do not fill \[2,3\]/],
    [lookup, { ids: [1], mask: [1] }, /several free sizes/],
    [lookup, { ids: one(1.5), mask: one(1) }, /cannot hold 1.5/],
    [lookup, { ids: one(2n ** 63n), mask: one(1) }, /cannot hold 9223372036854775808/],
  ]) {
    assert.throws(() => model.run(feeds), failure(InputError, pattern), String(pattern));
  }
  assert.throws(() => affine.run({ x: [] }, "toString"), failure(InputError, /no signature/));
});

test("a self-test passes, fails on another digest, and is an error where there is none", async () => {
  assert.equal((await Interpreter.load("learner.eflow")).selfTest(), true);
  assert.equal((await Interpreter.load("wrong_digest.eflow")).selfTest(), false);
  const untested = await Interpreter.load(affineBytes);
  assert.throws(() => untested.selfTest(), failure(ModelError, /no self-test/));
});

test("training changes the shared weights, which are saved, restored and reset", async () => {
  const [model, other] = await Promise.all(["learner.eflow", "learner.eflow"].map(Interpreter.load));
  const slopeOf = (each) => each.run({ x: [1] }, "infer").y.data[0];
  // Each step halves the distance to the target.
  for (const expected of [4, 6, 7]) {
    model.run({ x: [1], y: [8] }, "train");
    assert.equal(slopeOf(model), expected);
  }
  assert.deepEqual([model.selfTest(), slopeOf(model), slopeOf(other)], [true, 7, 0]);

  const saved = model.saveState();
  other.restoreState(await readBytes("from_python.state"));
  assert.equal(slopeOf(other), 1);
  assert.throws(() => other.restoreState(saved.subarray(0, -1)), InputError);
  assert.throws(() => other.restoreState("text"), InputError);
  assert.throws(() => other.setState({ slope: [5], bias: [1] }), /no state "bias"/);
  assert.equal(slopeOf(other), 1);
  other.restoreState(saved.buffer);
  assert.deepEqual(other.getState(), model.getState());
  other.resetState();
  assert.equal(slopeOf(other), 0);
  other.setState(model.getState());
  assert.equal(slopeOf(other), 7);
});
