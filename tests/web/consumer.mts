// A user's program. It must compile strictly against the packed types, and run.
import { Generator, InputError, Interpreter, Pipeline } from "edgeflow";
import type { Reply, Result, Spec, Tensor } from "edgeflow";

const model = await Interpreter.load("model.eflow");
const input: Spec = model.inputs[0];
const y: Tensor = model.run({ [input.name]: { data: [1, 2, 3], shape: [1, 3] } }, "main").y;
if (y.dtype === "float32") {
  const data: Float32Array = y.data;
  console.log(data.join());
}
const saved: Uint8Array = model.saveState();
model.restoreState(saved);
try {
  // @ts-expect-error: inputs go by name
  model.run(new Float32Array(3));
} catch (error) {
  console.log(error instanceof InputError ? "refused" : error);
}

const generator = await Generator.load("language.eflow", { context: 64 });
const reply: Reply = generator.chat([{ role: "user", content: "Hello" }], { maxTokens: 3 });
for await (const piece of reply) piece satisfies string;
console.log(reply.ending);

const pipeline = await Pipeline.load("colour.eflow");
const result: Result = pipeline.run({ data: Uint8Array.of(9, 1, 2), width: 1, height: 1 });
console.log(result.predictions[0].label);
export const inBrowser = (image: ImageData, sound: AudioBuffer): Result[] => [
  pipeline.run(image),
  pipeline.run(sound, { language: "en" }),
  ...pipeline.run(["one", "two"]),
  // @ts-expect-error: samples need their rate
  pipeline.run(new Float32Array(3)),
];
