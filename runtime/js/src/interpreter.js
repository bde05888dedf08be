// Running a model. index.d.ts documents the members.
import { InputError, ModelError, unknownName } from "./errors.js";
import { listOf } from "./instance.js";
import { loadModel } from "./loading.js";
import { asPortTensor } from "./tensors.js";

const FROM_LOAD = Symbol();

// With no prototype, a name from a file such as "constructor" is only a name.
const recordOf = (entries) => Object.freeze(Object.setPrototypeOf(Object.fromEntries(entries), null));
const namesOf = (specs) => specs.map((spec) => spec.name);

/** Refuses anything but an object whose keys are among the names of `specs`. */
function checkNames(values, specs, kind) {
  if (Object.prototype.toString.call(values) !== "[object Object]") {
    throw new InputError(`pass an object of ${kind}s by name: {${namesOf(specs).join(", ")}}`);
  }
  for (const name of Object.keys(values)) {
    if (!specs.some((spec) => spec.name === name)) throw unknownName(kind, name, namesOf(specs));
  }
}

export class Interpreter {
  #instance;
  #handle;
  #signatureNames;

  static load(source, options) {
    return loadModel(source, options, (...loaded) => new Interpreter(FROM_LOAD, ...loaded));
  }

  constructor(token, instance, model, sameBits) {
    if (token !== FROM_LOAD) throw new TypeError("use `await Interpreter.load(source)`");
    const { exports, result } = instance;
    instance.call("ef_interpreter_create", model, instance.threads, 0, 0, result);
    this.#handle = instance.word(result);
    this.#instance = instance;

    this.sameBits = sameBits;
    this.threads = instance.threads;
    this.states = listOf(exports.ef_model_state_count(model), (i) =>
      instance.port("ef_model_state", model, i),
    );
    const signatures = listOf(exports.ef_model_signature_count(model), (i) =>
      instance.signature(model, i, this.states),
    );
    this.#signatureNames = signatures.map(([name]) => name);
    this.signatures = recordOf(signatures);
    if (Object.keys(this.signatures).length !== signatures.length) {
      throw new ModelError("the file is damaged: two signatures have one name");
    }
    this.inputs = signatures[0][1].inputs;
    this.outputs = signatures[0][1].outputs;
    this.labels = instance.labels(model);
    this.metadata = recordOf(
      listOf(exports.ef_model_metadata_count(model), (i) => instance.metadataEntry(model, i)),
    );
  }

  run(feeds, signature = this.#signatureNames[0]) {
    const index = this.#signatureNames.indexOf(signature);
    if (index < 0) throw unknownName("signature", signature, this.#signatureNames);
    const { inputs, outputs } = this.signatures[signature];
    checkNames(feeds, inputs, "input");
    const tensors = inputs.map((spec) => {
      if (!Object.hasOwn(feeds, spec.name)) throw new InputError(`missing input "${spec.name}"`);
      return asPortTensor(feeds[spec.name], spec, "input");
    });
    const instance = this.#instance;
    return instance.scope(() => {
      const given = instance.writeTensors(tensors);
      const results = instance.tensorRoom(outputs.length);
      this.#call("run", index, given, inputs.length, results, outputs.length);
      return Object.fromEntries(
        outputs.map((spec, i) => [spec.name, instance.readTensor(results, i)]),
      );
    });
  }

  selfTest() {
    const instance = this.#instance;
    this.#call("self_test", instance.result, instance.result + 4);
    const [passed, total] = [instance.word(instance.result), instance.word(instance.result + 4)];
    if (!total) throw new ModelError("the model holds no self-test; convert it with one");
    return passed === total;
  }

  resetState() {
    this.#call("reset_state");
  }

  getState() {
    const instance = this.#instance;
    return Object.fromEntries(
      this.states.map((spec, index) => {
        this.#call("get_state", index, instance.result);
        return [spec.name, instance.readTensor(instance.result)];
      }),
    );
  }

  setState(values) {
    checkNames(values, this.states, "state");
    const instance = this.#instance;
    instance.scope(() => {
      const checked = [...this.states.entries()]
        .filter(([, spec]) => Object.hasOwn(values, spec.name))
        .map(([index, spec]) => [index, asPortTensor(values[spec.name], spec, "state")])
        .map(([index, tensor]) => [index, instance.writeTensors([tensor])]);
      for (const [index, tensor] of checked) this.#call("set_state", index, tensor);
    });
  }

  saveState() {
    return this.#instance.saveState("ef_interpreter_save_state", this.#handle);
  }

  restoreState(saved) {
    this.#instance.restoreState("ef_interpreter_restore_state", this.#handle, saved);
  }

  dispose() {
    this.#instance.dispose();
  }

  #call(name, ...values) {
    this.#instance.call(`ef_interpreter_${name}`, this.#handle, ...values);
  }
}
