// Runs the pipelines that `cases` lists. support/pipeline_cases.py describes what is given back.
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const bits = (values) => [...new Int32Array(Float32Array.from(values).buffer)];

function run(pipeline, bytes, widthOrRate, channels) {
  if (pipeline.medium === "text") return pipeline.run(decoder.decode(bytes));
  if (pipeline.medium === "audio") {
    return pipeline.run(new Float32Array(bytes.buffer), { sampleRate: widthOrRate, channels });
  }
  const [width, height] = [widthOrRate, bytes.length / widthOrRate / channels];
  const isImageData = channels === 4 && globalThis.ImageData;
  const data = new Uint8ClampedArray(bytes.buffer);
  return pipeline.run(isImageData ? new ImageData(data, width) : { data, width, height });
}

/** `read` gives a file's bytes. */
export async function answer(Pipeline, read) {
  const lines = [];
  for (const line of decoder.decode(await read("cases")).trim().split("\n")) {
    const [model, , input, ...numbers] = line.split(" ");
    const pipeline = await Pipeline.load(await read(model), { sameBits: true });
    const result = run(pipeline, new Uint8Array(await read(input)), ...numbers.map(Number));
    for (const label of pipeline.labels) lines.push(["label", label]);
    for (const { label, score, box = {} } of result.predictions) {
      const { left = 0, top = 0, right = 0, bottom = 0 } = box;
      lines.push(["prediction", label, ...bits([score, left, top, right, bottom])]);
    }
    lines.push(["values", ...bits(result.values)], ["shape", ...result.shape]);
    lines.push(["text", result.text]);
    lines.push(["tokens", result.readTokens, result.droppedTokens, result.unfinishedWindows]);
    pipeline.dispose();
  }
  return lines.map((words) => words.join(" ")).join("\n");
}
