// Records speech, or takes a recording, and writes down its words.
import { closeDevice, openDevice } from "./capture.js";
import { byId, onFileChosen, say } from "./elements.js";
import { timeText } from "./measuring.js";
import { ModelGate } from "./model-gate.js";

// Whisper's own rate and window.
const SAMPLE_RATE = 16000;
const LONGEST_SECONDS = 30;
// The filters that are meant for calls remove parts of the speech too.
const MICROPHONE = { audio: { echoCancellation: false, noiseSuppression: false } };
/** By the page's state: what its button does next. */
const BUTTON_LABELS = { idle: "Record", asking: "Cancel", recording: "Stop", working: "Cancel" };

const report = (message, tone) => say(byId("speech-status"), message, tone);

/** From a Blob in any format that the browser plays, to the samples of its channels' mean. */
async function decode(recording) {
  const decoder = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const sound = await decoder.decodeAudioData(await recording.arrayBuffer());
  const samples = new Float32Array(sound.length);
  for (let channel = 0; channel < sound.numberOfChannels; channel++) {
    sound.getChannelData(channel).forEach((x, i) => (samples[i] += x / sound.numberOfChannels));
  }
  return samples;
}

/** Gives a Blob once `recorder` is stopped, which happens by itself after LONGEST_SECONDS. */
function recordWith(recorder) {
  let seconds = 0;
  const showTime = () => (byId("clock").textContent = `${seconds} s of ${LONGEST_SECONDS}`);
  const clock = setInterval(() => (++seconds < LONGEST_SECONDS ? showTime() : recorder.stop()), 1000);
  showTime();
  return new Promise((resolve) => {
    recorder.addEventListener("dataavailable", ({ data }) => resolve(data));
    recorder.start();
  }).finally(() => {
    clearInterval(clock);
    byId("clock").textContent = "";
  });
}

function showTranscript({ text, unfinishedWindows, milliseconds }, seconds) {
  byId("transcript").textContent = text;
  if (!text) report("No words were heard. Try again, closer to the microphone.", "doubtful");
  else if (unfinishedWindows) report("The model lost its way, so words may be missing.", "doubtful");
  else report(`${timeText(1000 * seconds)} of sound took ${timeText(milliseconds)} on this device.`);
}

export function startSpeechPage() {
  const gate = new ModelGate("speech", "pipeline", cancel);
  let state = "idle";
  let recorder;
  // Counts what the visitor asked for, so that work on an earlier request can tell and give way.
  let latestRequest = 0;

  function setState(next) {
    state = byId("speech").dataset.state = next;
    byId("record").textContent = BUTTON_LABELS[next];
  }

  function cancel() {
    if (state === "idle") return;
    latestRequest++;
    if (state === "recording") recorder.stop();
    if (state === "working") gate.model.stop(); // nothing less ends a run
    setState("idle");
    report("Cancelled. Record again when you are ready.");
  }

  async function transcribe(recording, request, ifUnreadable) {
    setState("working");
    report("Writing it down…");
    const sample = await decode(recording).catch(() => Promise.reject(new Error(ifUnreadable)));
    if (request !== latestRequest) return;
    const result = await gate.model.call("run", { sample, options: { sampleRate: SAMPLE_RATE } });
    showTranscript(result, sample.length / SAMPLE_RATE);
  }

  async function listen(request) {
    setState("asking");
    report("Waiting for the microphone…");
    const stream = await openDevice("microphone", MICROPHONE, "pick a recording");
    let recording;
    try {
      if (request !== latestRequest) return;
      recorder = new MediaRecorder(stream);
      setState("recording");
      report("Listening. Tap Stop when you have finished.");
      recording = await recordWith(recorder);
    } finally {
      closeDevice(stream);
    }
    if (request === latestRequest) await transcribe(recording, request, "That was too short. Try again.");
  }

  async function begin(work) {
    cancel();
    const request = ++latestRequest;
    byId("transcript").textContent = "";
    try {
      await work(request);
    } catch (error) {
      if (request === latestRequest) report(error.message, "bad");
    }
    if (request === latestRequest) setState("idle");
  }

  /** What has been said so far is still written down. */
  function releaseMicrophone() {
    if (state === "recording") recorder.stop();
    if (state === "asking") cancel();
  }

  byId("record").addEventListener("click", () => {
    if (state === "idle") begin(listen);
    else if (state === "working") cancel();
    else releaseMicrophone();
  });
  onFileChosen(byId("speech-file"), (file) => {
    const ifUnreadable = "This browser cannot read that file as sound. Try a WAV or an MP3.";
    begin((request) => transcribe(file, request, ifUnreadable));
  });
  return { enter: () => gate.open(), leave: releaseMicrophone };
}
