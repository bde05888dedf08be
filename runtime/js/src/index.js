export { InputError, ModelError } from "./errors.js";
export { Generator } from "./generator.js";
export { Interpreter } from "./interpreter.js";
export { Pipeline } from "./pipeline.js";
