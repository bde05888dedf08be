export class ModelError extends Error {
  name = "ModelError";
}

export class InputError extends Error {
  name = "InputError";
}

/** By ef_status. JavaScript's own allocations fail with a RangeError too. */
export const BY_STATUS = [Error, ModelError, InputError, RangeError];

export function unknownName(kind, name, known) {
  const listed = known.slice(0, 20).map((each) => `"${each}"`);
  return new InputError(`the model has no ${kind} "${name}"; it has ${listed.join(", ") || "none"}`);
}
