// Workers in Node. test_threads.py runs this in a copy of the package, beside the model.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { InputError, Interpreter, ModelError } from "./src/index.js";

const living = new Set();
process.on("worker", (worker) => {
  living.add(worker);
  worker.once("exit", () => living.delete(worker));
});

async function allHaveEnded(meanwhile = () => {}) {
  await setTimeout(0);
  for (let tries = 0; living.size && tries < 3000; tries++) await setTimeout(10, meanwhile());
  assert.equal(living.size, 0);
}

test("Node has one thread unless it asks for more, and bad options are refused", async () => {
  assert.equal((await Interpreter.load("cnn.eflow")).threads, 1);
  const bad = [{ threads: 0 }, { threads: 1.5 }, { threads: "2" }, { threads: 65 }, { thread: 2 }];
  for (const options of [...bad, { sameBits: 1 }, "fast"]) {
    await assert.rejects(Interpreter.load("cnn.eflow", options), InputError);
  }
  assert.equal(living.size, 0);
});

test("disposing ends the workers, and the model refuses further use", async () => {
  const model = await Interpreter.load("cnn.eflow", { threads: 3 });
  assert.deepEqual([model.selfTest(), model.threads, living.size], [true, 3, 2]);
  model.dispose();
  model.dispose();
  assert.throws(() => model.selfTest(), /disposed/);
  assert.throws(() => model.run({ image: new Float32Array(3 * 130 * 130) }), /disposed/);
  await allHaveEnded();
});

test("a load that fails leaves no worker", async () => {
  for (const source of ["absent.eflow", new Uint8Array(100)]) {
    await assert.rejects(Interpreter.load(source, { threads: 2 }), ModelError);
  }
  await allHaveEnded();
});

test("the garbage collector ends the workers of a model that was dropped", async () => {
  await Interpreter.load("cnn.eflow", { threads: 2 }).then((model) => model.selfTest());
  await allHaveEnded(globalThis.gc);
});

test("workers do not keep the process from ending", async () => {
  globalThis.kept = await Interpreter.load("cnn.eflow", { threads: 2 });
  assert.ok(globalThis.kept.selfTest());
});
