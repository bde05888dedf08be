// Checks a pipeline's image or sound, and writes it as the struct of edgeflow.h in wasm32.
import { InputError } from "./errors.js";
import { kindOf } from "./tensors.js";
import { checkedCount, writeString } from "./text-arguments.js";

const FULL_SCALE_OF_INT16 = 32768;

/** Gives the address of an ef_image. */
export function writeImage(instance, image) {
  const { data, width, height } = image ?? {};
  if (kindOf(data) === undefined) {
    throw new InputError("this model takes an image, as an ImageData or {data, width, height}");
  }
  if (!["Uint8Array", "Uint8ClampedArray"].includes(kindOf(data))) {
    throw new InputError(
      `pixels must be bytes from 0 to 255, not a ${kindOf(data)}; ` +
        "the pipeline does the model's own scaling and normalizing",
    );
  }
  const area = checkedCount(width, "width") * checkedCount(height, "height");
  if (!area) throw new InputError(`the image is empty: it is ${width} pixels wide and ${height} high`);
  const channels = data.length / area;
  if (!Number.isInteger(channels)) {
    throw new InputError(`${data.length} bytes are not an image of ${width} by ${height}`);
  }
  const noGapBetweenRows = 0;
  const words = [instance.write(data), width, height, channels, noGapBetweenRows];
  return instance.write(Uint32Array.from(words));
}

function interleaved(audioBuffer) {
  const channels = audioBuffer.numberOfChannels;
  const samples = new Float32Array(audioBuffer.length * channels);
  for (let channel = 0; channel < channels; channel++) {
    audioBuffer.getChannelData(channel).forEach((sample, frame) => {
      samples[frame * channels + channel] = sample;
    });
  }
  return samples;
}

function asFloats(samples) {
  const kind = kindOf(samples);
  if (kind === "Float32Array") return samples;
  if (kind === "Float64Array") return Float32Array.from(samples);
  if (kind === "Int16Array") return Float32Array.from(samples, (x) => x / FULL_SCALE_OF_INT16);
  throw new InputError("this model takes a sound, as an AudioBuffer, Float32Array or Int16Array");
}

/** Gives the address of an ef_audio. */
export function writeAudio(instance, sound, options) {
  const isAudioBuffer = typeof sound?.getChannelData === "function";
  const own = isAudioBuffer ? { sampleRate: sound.sampleRate, channels: sound.numberOfChannels } : {};
  for (const [name, value] of Object.entries(own)) {
    if ((options[name] ?? value) === value) continue;
    throw new InputError(`${name} is ${value} in this AudioBuffer, not ${options[name]}`);
  }
  const { sampleRate, channels = 1, language } = { ...options, ...own };
  const samples = isAudioBuffer ? interleaved(sound) : asFloats(sound);
  if (sampleRate === undefined) {
    throw new InputError("a sound needs its sample rate, such as {sampleRate: 16000}");
  }
  checkedCount(sampleRate, "sampleRate", 1);
  const frames = samples.length / checkedCount(channels, "channels", 1);
  if (!Number.isInteger(frames)) {
    throw new InputError(`${samples.length} samples are not whole frames of ${channels} channels`);
  }
  const [spoken] = language == null ? [0] : writeString(instance, language, "language");
  if (language?.includes("\0")) throw new InputError("a language cannot hold a NUL");
  const words = [instance.write(samples), frames, channels, sampleRate, spoken];
  return instance.write(Uint32Array.from(words));
}
