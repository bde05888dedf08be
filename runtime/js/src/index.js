export { InputError, ModelError } from "./errors.js";
export { Interpreter } from "./interpreter.js";
