// Opening the camera or the microphone, with plain words for each way in which that fails.

/** By the error's name. */
const REASONS = {
  NotAllowedError: (device) => `The ${device} is blocked. Allow it in this site's settings`,
  NotFoundError: (device) => `No ${device} was found. Connect one`,
  NotReadableError: (device) => `The ${device} is busy. Close the app that uses it`,
};

/** Gives a MediaStream. The message of an error ends with `alternative`, such as "pick a photo". */
export async function openDevice(device, constraints, alternative) {
  if (!navigator.mediaDevices) {
    throw new Error(`The ${device} needs HTTPS. Open the site that way, or ${alternative}.`);
  }
  try {
    return await navigator.mediaDevices.getUserMedia(constraints);
  } catch (cause) {
    const reason = REASONS[cause.name]?.(device) ?? `The ${device} did not start. Try again`;
    throw new Error(`${reason}, or ${alternative}.`, { cause });
  }
}

export function closeDevice(stream) {
  for (const track of stream?.getTracks() ?? []) track.stop();
}
