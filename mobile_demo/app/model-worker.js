// Holds one Pipeline or Generator away from the page. background-model.js is the other side.
import { Generator, Pipeline } from "./edgeflow/src/index.js";

const CONTEXT = 2048;
const MOST_LABELS = 3;
let model;

const CALLS = {
  async load({ file, kind }) {
    const isChat = kind === "generator";
    model = await (isChat ? Generator.load(file, { context: CONTEXT }) : Pipeline.load(file));
  },

  run({ sample, options }) {
    const start = performance.now();
    const { predictions, text, unfinishedWindows } = model.run(sample, options);
    const milliseconds = performance.now() - start;
    return { predictions: predictions.slice(0, MOST_LABELS), text, unfinishedWindows, milliseconds };
  },

  async chat({ messages, options }, sendPiece) {
    const reply = model.chat(messages, options);
    let firstPiece;
    for await (const piece of reply) {
      firstPiece ??= { time: performance.now(), tokens: reply.writtenTokens };
      sendPiece(piece);
    }
    // Timed from the first piece, which leaves out reading the prompt.
    const tokens = firstPiece ? reply.writtenTokens - firstPiece.tokens : 0;
    const tokensPerSecond = tokens && (1000 * tokens) / (performance.now() - firstPiece.time);
    return { ending: reply.ending, tokensPerSecond };
  },

  cancel: () => model.cancel(),
};

self.addEventListener("message", async ({ data: { id, name, details } }) => {
  try {
    const result = await CALLS[name](details, (piece) => self.postMessage({ id, piece }));
    self.postMessage({ id, result });
  } catch (error) {
    self.postMessage({ id, error: { name: error.name, message: error.message } });
  }
});
