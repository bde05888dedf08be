// The conversation of tests/support/conversations.py, for Node and for a page.

/** `read` gives a file's bytes. The result has each file to write, as a list of bytes. */
export async function converse(Generator, read, piece) {
  const generator = await Generator.load(await read("model.eflow"), { sameBits: true });
  const prompt = new TextDecoder().decode(await read("prompt.txt"));
  const tokens = generator.encode(prompt);
  let scores;
  for (let first = 0; first < tokens.length; first += piece) {
    scores = generator.feed(tokens.subarray(first, first + piece));
  }

  generator.reset();
  const limits = { maxTokens: 40, topK: 100, topP: 0.95, minP: 0.01 };
  const options = { ...limits, temperature: 1.5, repetitionPenalty: 1.1, seed: 7 };
  let reply = "";
  for await (const text of generator.chat([{ role: "user", content: prompt }], options)) {
    reply += text;
  }
  const saved = generator.saveState();

  generator.reset();
  generator.restoreState(await read("given.state"));
  return {
    scores: [...new Uint8Array(scores.buffer)],
    reply: [...new TextEncoder().encode(reply)],
    "saved.state": [...saved],
    resumed: [...new Uint8Array(generator.feed([33]).buffer)],
  };
}
