// Generator's interface. test_generator.py writes the models into the working folder.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Generator, InputError, ModelError } from "../../runtime/js/src/index.js";

const HELLO = [{ role: "user", content: "Hello" }];
// A token of this model is a byte.
const generator = await Generator.load("endless.eflow", { context: 100_000 });

async function joined(reply) {
  let text = "";
  for await (const piece of reply) text += piece;
  return text;
}

test("text crosses as UTF-8", () => {
  assert.deepEqual([...generator.encode("a\0🚉")], [97, 0, 0xf0, 0x9f, 0x9a, 0x89]);
  assert.equal(generator.decode(generator.encode("\ufeffa\0🚉")), "\ufeffa\0🚉");
  assert.equal(generator.decode(generator.encode("")), "");
});

test("a reply tells how it ended", async () => {
  const options = { maxTokens: 30, temperature: 2, topK: undefined };
  let reply = generator.generate("Hello", options);
  assert.equal(reply.ending, null);
  const text = await joined(reply);
  assert.deepEqual([reply.ending, reply.promptTokens, reply.writtenTokens], ["max_tokens", 5, 30]);

  const { 0: letter, index } = text.match(/[a-z]/i);
  reply = generator.generate("Hello", { ...options, stop: ["never", letter] });
  assert.equal(await joined(reply), text.slice(0, index));
  assert.ok(reply.ending === "stop_string" && reply.reusedTokens >= 4);
});

test("a timer runs during a reply, and can cancel it", async () => {
  const reply = generator.chat(HELLO);
  setTimeout(() => generator.cancel(), 100);
  await joined(reply);
  assert.equal(reply.ending, "cancelled");
});

test("leaving the loop or beginning another reply ends a reply", async () => {
  const left = generator.chat(HELLO);
  for await (const _ of left) break;
  assert.equal(left.ending, "cancelled");

  const [old, later] = [generator.chat(HELLO), generator.chat(HELLO, { maxTokens: 3 })];
  assert.equal(await joined(old), "");
  await joined(later);
  assert.deepEqual([old.ending, later.writtenTokens], ["cancelled", 3]);
});

test("bad input is refused at once, and changes nothing", () => {
  const before = generator.saveState();
  for (const attempt of [
    () => generator.feed([5, 2 ** 20]),
    () => generator.feed([2 ** 32 + 5]),
    () => generator.feed("Hello"),
    () => generator.encode(5),
    () => generator.chat("Hello"),
    () => generator.chat([{ role: "robot", content: "Hi" }]),
    () => generator.chat([{ role: "user", content: "Hi", name: "Ada" }]),
    () => generator.chat(HELLO, { max_tokens: 5 }),
    () => generator.chat(HELLO, { maxTokens: 1.5 }),
    () => generator.chat(HELLO, { temperature: "1" }),
    () => generator.chat(HELLO, { topP: NaN }),
    () => generator.chat(HELLO, { seed: -1 }),
    () => generator.generate("a".repeat(generator.context + 1)),
    () => generator.restoreState(before.subarray(0, 40)),
  ]) {
    assert.throws(attempt, InputError, String(attempt));
  }
  assert.deepEqual(generator.saveState(), before);
});

test("a model that is no language model is refused by name", async () => {
  const isClear = (error) =>
    error instanceof ModelError && /affine.*cannot generate text/.test(error.message);
  await assert.rejects(Generator.load("affine.eflow"), isClear);
});
