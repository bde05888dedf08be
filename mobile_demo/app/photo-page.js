// Names what the camera sees, or what is in a photo.
import { closeDevice, openDevice } from "./capture.js";
import { byId, element, onFileChosen, say } from "./elements.js";
import { timeText } from "./measuring.js";
import { ModelGate } from "./model-gate.js";

// The network sees far fewer pixels than this, and a phone's photo would take 50 MB or more.
const LONGEST_SIDE = 1024;
const REAR_CAMERA = { video: { facingMode: "environment" } };
// Labels that change faster cannot be read, and the phone would only get warm.
const MILLISECONDS_BETWEEN_FRAMES = 200;

const report = (message, tone) => say(byId("photo-status"), message, tone);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Draws on the page's still picture, and gives its pixels. */
function capture(source, width, height) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  const still = byId("still");
  [still.width, still.height] = [width, height].map((side) => Math.ceil(side * scale));
  const pen = still.getContext("2d", { willReadFrequently: true });
  Object.assign(pen, { fillStyle: "white", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, still.width, still.height); // behind what is transparent
  pen.drawImage(source, 0, 0, still.width, still.height);
  return pen.getImageData(0, 0, still.width, still.height);
}

function labelRow({ label, score }) {
  const row = element("li", "", element("span", "", label), element("b", "", `${Math.round(100 * score)}%`));
  row.style.setProperty("--score", score);
  return row;
}

export function startPhotoPage() {
  const gate = new ModelGate("photo", "pipeline", stopCamera);
  const video = byId("viewfinder");
  // Counts what the visitor asked for, so that work on an earlier request can tell and give way.
  let latestRequest = 0;
  let wantsCamera = false;

  function showCamera(stream) {
    closeDevice(video.srcObject);
    video.srcObject = stream;
    video.hidden = !stream;
    byId("camera").textContent = stream ? "Stop camera" : "Start camera";
  }

  function stopCamera() {
    if (!wantsCamera) return;
    wantsCamera = false;
    latestRequest++;
    report("The camera is off.");
    showCamera(null);
  }

  /** Gives the time that it took, or undefined if the answer is no longer wanted. */
  async function label(sample, request) {
    byId("still").hidden = false;
    const { predictions, milliseconds } = await gate.model.call("run", { sample });
    if (request !== latestRequest) return undefined;
    byId("labels").replaceChildren(...predictions.map(labelRow));
    return milliseconds;
  }

  async function watch(request) {
    wantsCamera = true;
    report("Waiting for the camera…");
    const stream = await openDevice("camera", REAR_CAMERA, "pick a photo");
    if (request !== latestRequest) return closeDevice(stream);
    showCamera(stream);
    stream.getTracks()[0].addEventListener("ended", stopCamera);
    await video.play();
    report("Point it at one thing.");
    while (request === latestRequest) {
      const frame = capture(video, video.videoWidth, video.videoHeight);
      await Promise.all([label(frame, request), pause(MILLISECONDS_BETWEEN_FRAMES)]);
    }
  }

  async function examine(file, request) {
    report("Looking…");
    const photo = await createImageBitmap(file).catch(() => {
      throw new Error("This browser cannot read that file as a picture. Try a JPEG or a PNG.");
    });
    if (request !== latestRequest) return;
    const pixels = capture(photo, photo.width, photo.height);
    photo.close();
    const milliseconds = await label(pixels, request);
    if (milliseconds !== undefined) report(`Labelled on this device in ${timeText(milliseconds)}.`);
  }

  async function begin(work) {
    stopCamera();
    const request = ++latestRequest;
    byId("labels").replaceChildren();
    byId("still").hidden = true;
    try {
      await work(request);
    } catch (error) {
      if (request !== latestRequest) return;
      stopCamera();
      report(error.message, "bad");
    }
  }

  byId("camera").addEventListener("click", () => (video.srcObject ? stopCamera() : begin(watch)));
  onFileChosen(byId("photo-file"), (file) => begin((request) => examine(file, request)));
  return { enter: () => gate.open(), leave: stopCamera };
}
