// Stands in for node:test in a page.
const tests = [];

export function test(name, body) {
  tests.push({ name, body });
}

/** Gives how many tests there were, or throws with each that failed. */
export async function runAll() {
  const failures = [];
  for (const { name, body } of tests) {
    try {
      await body();
    } catch (error) {
      failures.push(`${name}: ${error}\n${error.stack}`);
    }
  }
  if (failures.length) throw new Error(failures.join("\n"));
  return tests.length;
}
