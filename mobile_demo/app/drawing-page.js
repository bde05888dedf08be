// The first page: draw, see the scores, pick a model, correct it.
import { Interpreter } from "./edgeflow/src/index.js";
import { Learner, scoresOf } from "./learner.js";
import { latencyOf, selfTestOf, sizeText, timeText } from "./measuring.js";
import { Pad } from "./pad.js";
import { imageOf, PIXELS, SIDE } from "./raster.js";

const TIMING_MS = 30;
const byId = (id) => document.getElementById(id);
const advise = (text) => (byId("advice").textContent = text);

async function download(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`cannot fetch ${name}: the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function loadModel(name) {
  const bytes = await download(`${name}.eflow`);
  return { name, size: bytes.length, interpreter: await Interpreter.load(bytes) };
}

function showFigures({ name, size, interpreter }) {
  const image = new Float32Array(PIXELS).fill(0.5);
  const latency = latencyOf(() => scoresOf(interpreter, image), TIMING_MS);
  byId(name).querySelector(".figures").textContent = `${sizeText(size)} · ${timeText(latency)}`;
}

function showSelfTest(models) {
  const verdicts = models.map(({ interpreter }) => selfTestOf(interpreter));
  const { word, tone, reason } = verdicts.find((each) => each.tone !== "good") ?? verdicts[0];
  const proof = byId("proof");
  proof.textContent = tone === "good" ? "✓ Same bits" : `Self-test: ${word.toLowerCase()}`;
  proof.className = `chip ${tone}`;
  proof.title = reason;
}

function showInput(image) {
  const pixels = new ImageData(SIDE, SIDE);
  image.forEach((ink, i) => pixels.data.set([255, 255, 255, ink * 255], 4 * i));
  byId("seen").getContext("2d").putImageData(pixels, 0, 0);
}

function scoreButton(digit) {
  const button = byId("score").content.firstElementChild.cloneNode(true);
  button.querySelector("b").textContent = digit;
  button.setAttribute("aria-label", `It is a ${digit}`);
  button.disabled = true;
  return byId("scores").appendChild(button);
}

export async function startDrawingPage() {
  const buttons = Array.from({ length: 10 }, (_, digit) => scoreButton(digit));
  const [stock, ...models] = await Promise.all([
    download("rehearsal.bin"),
    loadModel("float"),
    loadModel("int8"),
  ]);
  const learner = new Learner(models.map((model) => model.interpreter), stock);
  const chosen = () => models.find(({ name }) => byId(name).querySelector("input").checked);
  const idleAdvice = byId("advice").textContent;
  let learning = false;

  const pad = new Pad(byId("pad"), () => {
    show();
    if (learning) return;
    advise(pad.strokes.length ? "Wrong? Tap the right digit, and it learns." : idleAdvice);
  });

  function show() {
    const inked = pad.strokes.length > 0;
    const image = inked ? imageOf(pad.strokes) : new Float32Array(PIXELS);
    const scores = inked ? scoresOf(chosen().interpreter, image) : new Float32Array(10);
    const best = inked ? scores.indexOf(Math.max(...scores)) : -1;
    buttons.forEach((button, digit) => {
      button.style.setProperty("--score", scores[digit]);
      button.classList.toggle("best", digit === best);
      button.disabled = !inked || learning;
    });
    showInput(image);
    byId("pad").parentElement.classList.toggle("inked", inked);
    byId("digit").textContent = inked ? best : "";
    byId("certainty").textContent = inked ? `${Math.round(100 * scores[best])}%` : "";
    byId("forget").hidden = learning || !learner.lessons.length;
    byId("forget").textContent = `Forget ${learner.lessons.length}`;
  }

  async function correct(digit) {
    learning = true;
    advise(`Learning that this is a ${digit}…`);
    try {
      const result = await learner.learn(chosen().interpreter, pad.strokes, digit, show);
      const outcome = result.learned ? `Learned your ${digit} in` : "Still unsure after";
      advise(`${outcome} ${result.steps} steps${result.saved ? "" : ", but could not save it"}.`);
    } finally {
      learning = false;
      show();
    }
  }

  buttons.forEach((button, digit) => button.addEventListener("click", () => correct(digit)));
  byId("clear").addEventListener("click", () => pad.clear());
  byId("forget").addEventListener("click", () => {
    learner.forget();
    advise("Back to the weights that it came with.");
    show();
  });
  for (const model of models) {
    byId(model.name).addEventListener("change", () => {
      show();
      showFigures(model);
    });
  }
  show();
  models.forEach(showFigures);
  showSelfTest(models);
  // The browser optimizes hot code in the background, so the first figures are too high.
  for (const delay of [300, 1000, 2500]) setTimeout(() => models.forEach(showFigures), delay);
}
