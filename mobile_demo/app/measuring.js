// Timing and self-testing a model, and the words for the results.

// Browsers coarsen their clock to as much as a millisecond, so quick runs are timed in rounds.
const ROUND_MS = 10;

/** The median time of `run`, in milliseconds, after spending about `budget` of them. */
export function latencyOf(run, budget) {
  const rounds = [];
  const end = performance.now() + budget;
  do {
    const start = performance.now();
    let count = 0;
    for (; count === 0 || performance.now() - start < ROUND_MS; count++) run();
    rounds.push((performance.now() - start) / count);
  } while (performance.now() < end || rounds.length < 3);
  return rounds.sort((a, b) => a - b)[rounds.length >> 1];
}

/** Gives {word, tone, reason}. `tone` is a class of the style sheet. */
export function selfTestOf(model) {
  const verdict = (word, tone, reason) => ({ word, tone, reason });
  try {
    if (model.selfTest()) {
      return verdict("Passed", "good", "This device gives the very bytes stored at conversion.");
    }
  } catch (error) {
    return verdict("Not run", "doubtful", `No result: ${error.message}.`);
  }
  return model.sameBits
    ? verdict("Failed", "bad", "This device gives other bytes than those stored at conversion.")
    : verdict("Differs", "doubtful", "This browser has no fused multiply-add, so it rounds otherwise.");
}

const rounded = (number) => Number(number.toPrecision(number < 100 ? 2 : 3));

export function sizeText(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${rounded(bytes / 1e3)} KB` : `${rounded(bytes / 1e6)} MB`;
}

export function timeText(ms) {
  if (ms < 1) return `${rounded(ms * 1e3)} µs`;
  return ms < 1e3 ? `${rounded(ms)} ms` : `${rounded(ms / 1e3)} s`;
}
