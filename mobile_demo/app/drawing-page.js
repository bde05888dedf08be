// The first page: draw, see the scores, pick a model, correct it.
import { Interpreter } from "./edgeflow/src/index.js";
import { byId, element, openSheet, say } from "./elements.js";
import { bestOf, Learner, scoresOf } from "./learner.js";
import { latencyOf, selfTestOf, sizeText, timeText } from "./measuring.js";
import { keepApp } from "./model-store.js";
import { Pad } from "./pad.js";
import { imageOf, PIXELS, SIDE } from "./raster.js";

const TIMING_MS = 30;
const IDLE_ADVICE = "Everything runs on this device, offline too.";
const advise = (message, tone) => say(byId("advice"), message, tone);

async function download(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`the server answered ${response.status} for ${name}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function loadModel(name) {
  const bytes = await download(`${name}.eflow`);
  return { name, size: bytes.length, interpreter: await Interpreter.load(bytes, { threads: 1 }) };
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
  proof.hidden = false;
  const text =
    "Each of the two digit models holds the answer that it gave on the computer that converted it, " +
    `and has just run the same input here. ${reason}`;
  proof.onclick = () => openSheet({ title: "The digit models' self-test", text, closing: "Close" });
}

function showInput(image) {
  const pixels = new ImageData(SIDE, SIDE);
  image.forEach((ink, i) => pixels.data.set([255, 255, 255, ink * 255], 4 * i));
  byId("seen").getContext("2d").putImageData(pixels, 0, 0);
}

function scoreButton(digit) {
  const button = element("button", "score", digit);
  button.setAttribute("aria-label", `Correct it to ${digit}`);
  button.disabled = true;
  return byId("scores").appendChild(button);
}

function adviseOnLesson(digit, { steps, learned, overruled, saved }) {
  const sentences = [
    learned ? `Learned your ${digit} in ${steps} steps.` : `Still unsure after ${steps} steps.`,
    overruled && "It replaces an earlier correction.",
    !saved && "It could not be saved, so it lasts until you leave.",
  ];
  advise(sentences.filter(Boolean).join(" "), learned && saved ? "" : "doubtful");
}

function offerToUndo(learner, onChange) {
  const count = learner.lessons.length;
  const undo = (lessons, outcome) => () => {
    if (learner.undo(lessons)) advise(`${outcome}.`);
    else advise(`${outcome} for now, but that could not be saved.`, "doubtful");
    onChange();
  };
  const choices = { "Undo the last correction": undo(1, "The last correction is undone") };
  let text = `The last one taught the models to read a drawing as ${learner.lessons.at(-1).digit}.`;
  if (count > 1) {
    choices[`Forget all ${count} corrections`] = undo(count, "All corrections are forgotten");
    text += " If you forget them all, everything that you taught is lost for good.";
  }
  openSheet({ title: `You have made ${count} correction${count > 1 ? "s" : ""}`, text, choices });
}

function enablePad(buttons, models, stock) {
  const learner = new Learner(models.map((model) => model.interpreter), stock);
  const chosen = () => models.find(({ name }) => byId(name).querySelector("input").checked);
  let learning = false;

  const pad = new Pad(byId("pad"), () => {
    show();
    if (learning) return;
    advise(pad.strokes.length ? "Wrong? Tap the right digit, and it learns." : IDLE_ADVICE);
  });

  function show() {
    const inked = pad.strokes.length > 0;
    const image = inked ? imageOf(pad.strokes) : new Float32Array(PIXELS);
    const scores = inked ? scoresOf(chosen().interpreter, image) : new Float32Array(10);
    const best = inked ? bestOf(scores) : -1;
    buttons.forEach((button, digit) => {
      button.style.setProperty("--score", scores[digit]);
      button.classList.toggle("best", digit === best);
      button.disabled = !inked || learning;
    });
    showInput(image);
    byId("pad").parentElement.classList.toggle("inked", inked);
    byId("digit").textContent = inked ? best : "";
    byId("certainty").textContent = inked ? `${Math.round(100 * scores[best])}%` : "";
    byId("undo").hidden = learning || !learner.lessons.length;
  }

  async function correct(digit) {
    learning = true;
    advise(`Learning your ${digit}…`);
    try {
      adviseOnLesson(digit, await learner.learn(chosen().interpreter, pad.strokes, digit, show));
    } finally {
      learning = false;
      show();
    }
  }

  buttons.forEach((button, digit) => button.addEventListener("click", () => correct(digit)));
  byId("clear").addEventListener("click", () => pad.clear());
  byId("undo").addEventListener("click", () => offerToUndo(learner, show));
  for (const model of models) {
    byId(model.name).addEventListener("change", () => {
      show();
      showFigures(model);
    });
  }
  advise(IDLE_ADVICE);
  show();
  models.forEach(showFigures);
  showSelfTest(models);
  // The browser optimizes hot code in the background, so the first figures are too high.
  for (const delay of [300, 1000, 2500]) setTimeout(() => models.forEach(showFigures), delay);
}

/** Until the models are here, a notice stands in for the pad. */
async function load(buttons) {
  say(byId("loading-status"), "Loading the digit models…");
  byId("retry").hidden = true;
  keepApp();
  try {
    const [stock, ...models] = await Promise.all([
      download("rehearsal.bin"),
      loadModel("float"),
      loadModel("int8"),
    ]);
    enablePad(buttons, models, stock);
    byId("draw").classList.remove("waiting");
  } catch (error) {
    const message = `The digit models could not be loaded (${error.message}). Check your connection.`;
    say(byId("loading-status"), message, "bad");
    byId("retry").hidden = false;
  }
}

export function startDrawingPage() {
  const buttons = Array.from({ length: 10 }, (_, digit) => scoreButton(digit));
  byId("retry").addEventListener("click", () => load(buttons));
  load(buttons);
}
