// Stands in for node:assert/strict in a page, as far as the tests use it.

function ok(holds, message = "an assertion failed") {
  if (!holds) throw new Error(message);
}

function areEqual(a, b) {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return Object.is(a, b);
  if (Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  if (a instanceof Set) return areEqual([...a], [...b]);
  const keys = Object.keys(a);
  const isShared = (key) => Object.hasOwn(b, key) && areEqual(a[key], b[key]);
  return keys.length === Object.keys(b).length && keys.every(isShared);
}

/** `expected` is a pattern, a class, a predicate, or some of the error's properties. */
function matches(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (expected.prototype) return error instanceof expected;
  if (typeof expected === "function") return expected(error);
  return Object.entries(expected).every(([key, value]) =>
    value instanceof RegExp ? value.test(error[key]) : value === error[key],
  );
}

function throws(action, expected, message = "") {
  try {
    action();
  } catch (error) {
    return ok(matches(error, expected), `another error: ${error} ${message}`);
  }
  ok(false, `nothing was thrown ${message}`);
}

export default {
  ok,
  throws,
  equal: (a, b) => ok(Object.is(a, b), `${a} is not ${b}`),
  deepEqual: (a, b) => ok(areEqual(a, b), "the values differ"),
  rejects: (promise, expected) =>
    promise.then(
      () => ok(false, "nothing was rejected"),
      (error) => ok(matches(error, expected), `another error: ${error}`),
    ),
};
