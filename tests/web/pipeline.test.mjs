// Pipeline's interface. test_pipelines.py writes support/pipeline_models.py into the working folder.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Interpreter, Pipeline } from "../../runtime/js/src/index.js";

const load = (name) => Pipeline.load(`${name}.eflow`);
const pixel = (...bytes) => ({ data: Uint8Array.from(bytes), width: 1, height: 1 });
const refuses = (message, action) => assert.throws(action, { name: "InputError", message });

test("predictions have labels, and boxes only if they are detections", async () => {
  const [colour, detector] = [await load("colour"), await load("detector")];
  assert.deepEqual([colour.medium, colour.answer], ["image", "classes"]);
  assert.deepEqual(colour.run(pixel(9, 1, 2)).predictions[0], { label: "red", index: 0, score: 9 });
  const box = { left: 2, top: 4, right: 6, bottom: 8 };
  const [found] = detector.run(pixel(9, 1, 2)).predictions;
  assert.deepEqual(found, { label: "9", index: 9, score: 1, box });
  assert.deepEqual((await Interpreter.load("colour.eflow")).labels, colour.labels);
});

test("a list of texts gives a list of results, which later runs leave alone", async () => {
  const words = await load("word");
  const [first, second] = words.run(["one", "二 二 二 二 二"]);
  assert.deepEqual([...first.values, ...second.values], [0, 1, 1, 0, 0, 1, 0, 3]);
  assert.deepEqual([first.droppedTokens, second.droppedTokens], [0, 2]);
  assert.deepEqual(words.run([]), []);
  refuses(/takes text/, () => words.run(pixel(0)));
  refuses(/takes text/, () => words.run(["one", null]));
  refuses(/surrogate/, () => words.run("\ud800"));
});

test("sound is an AudioBuffer, or samples with their rate", async () => {
  const sound = await load("sound");
  const heard = (...given) => [...sound.run(...given).values];
  const channels = [Float32Array.of(1, 0.5), Float32Array.of(0, -1)];
  const buffer = { length: 2, numberOfChannels: 2, sampleRate: 48000 };
  buffer.getChannelData = (channel) => channels[channel];
  assert.deepEqual(heard(buffer), [48000, 0.5, -0.25]);
  assert.deepEqual(heard(Int16Array.of(16384, -32768), { sampleRate: 8000 }), [8000, 0.5, -1]);
  refuses(/is 48000 in this AudioBuffer/, () => heard(buffer, { sampleRate: 16000 }));
  refuses(/needs its sample rate/, () => heard(channels[0]));
  refuses(/whole frames/, () => heard(channels[0], { sampleRate: 8000, channels: 3 }));
  refuses(/no language/, () => heard(buffer, { language: "en" }));
  refuses(/cannot have "rate"/, () => heard(channels[0], { rate: 8000 }));
  refuses(/takes a sound/, () => heard("speech.wav"));
});

test("a bad image gets its cause", async () => {
  const colour = await load("colour");
  refuses(/not a Float32Array/, () => colour.run({ ...pixel(), data: new Float32Array(3) }));
  refuses(/is empty/, () => colour.run({ ...pixel(), width: 0 }));
  refuses(/3 bytes are not an image of 2 by 1/, () => colour.run({ ...pixel(1, 2, 3), width: 2 }));
  refuses(/not 2/, () => colour.run(pixel(1, 2)));
  refuses(/takes an image/, () => colour.run("cat.jpg"));
  refuses(/no sampleRate/, () => colour.run(pixel(1), { sampleRate: 8000 }));
});

test("a model without a pipeline is refused", async () => {
  await assert.rejects(load("other"), { name: "ModelError", message: /has no pipeline/ });
});
