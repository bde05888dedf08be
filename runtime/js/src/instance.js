// One instance of the module: its memory, and the structs of edgeflow.h as wasm32 lays them out.
import { BY_STATUS, InputError } from "./errors.js";
import { asBytes } from "./sources.js";
import { ARRAY_TYPES, countOf, DTYPES } from "./tensors.js";

const TENSOR = { type: 0, rank: 4, shape: 8, data: 72, size: 80 };
const PORT = { name: 0, type: 4, rank: 8, shape: 16, sizeNames: 80, scale: 112, zeroPoint: 116 };
const SIGNATURE = { name: 0, inputs: 4, outputs: 8, stateCount: 12, states: 16, independent: 20 };
const RESULT_BYTES = 128;
const MOST_BYTES = 2 ** 31;
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const encoder = new TextEncoder();
// Browsers decode no shared memory, so this makes a copy.
const decode = (bytes) => decoder.decode(bytes.slice());

export const listOf = (length, make) => Object.freeze(Array.from({ length }, (_, i) => make(i)));

export class Instance {
  #exports;
  #memory;
  #view;
  #temporaries = [];
  /** The Workers that share its memory, if any. */
  workers;

  constructor(exports, memory) {
    this.#exports = exports;
    this.#memory = memory;
    exports._initialize();
    /** Room for what a function of the C interface returns through a pointer. */
    this.result = this.allocate(RESULT_BYTES);
  }

  /** With the calling one. */
  get threads() {
    return 1 + (this.workers?.count ?? 0);
  }

  get exports() {
    if (!this.#exports) throw new Error("the model has been disposed of");
    return this.#exports;
  }

  /** Growing the memory replaces its buffer, so no view of it may be kept. */
  get view() {
    const { buffer } = this.#memory;
    if (this.#view?.buffer !== buffer) this.#view = new DataView(buffer);
    return this.#view;
  }

  dispose() {
    this.workers?.stop();
    this.#exports = this.#memory = this.#view = undefined;
  }

  bytes(address, length) {
    return new Uint8Array(this.view.buffer, address, length);
  }

  word(address) {
    return this.view.getUint32(address, true);
  }

  text(address) {
    const rest = this.bytes(address);
    return decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** The string of the ef_text at `address`. Unlike a name, it may hold zeros. */
  readText(address) {
    return decode(this.bytes(this.word(address), this.word(address + 4)));
  }

  /** Gives [address, size] of a temporary copy, which ends in a zero that is not counted. */
  writeText(text) {
    const bytes = encoder.encode(`${text}\0`);
    return [this.write(bytes), bytes.length - 1];
  }

  /** Calls a function that returns an ef_status, and throws its error. */
  call(name, ...values) {
    const status = this.exports[name](...values);
    if (!status) return;
    throw new (BY_STATUS[status] ?? Error)(this.text(this.exports.ef_last_error() >>> 0));
  }

  allocate(length) {
    const address = length < MOST_BYTES ? this.exports.ef_wasm_allocate(length) >>> 0 : 0;
    if (!address) throw new RangeError(`out of memory: no room for ${length} bytes`);
    return address;
  }

  /** Runs `work`, and then frees each block that it got from `temporary`. */
  scope(work) {
    try {
      return work();
    } finally {
      for (const address of this.#temporaries.splice(0)) this.exports.ef_wasm_release(address);
    }
  }

  temporary(length) {
    const address = this.allocate(length);
    this.#temporaries.push(address);
    return address;
  }

  /** Copies a typed array to `address`, by default a temporary block. */
  write(data, address = this.temporary(data.byteLength)) {
    this.bytes(address, data.byteLength).set(asBytes(data));
    return address;
  }

  /** A temporary array of ef_tensor. */
  tensorRoom(count) {
    return this.temporary(count * TENSOR.size);
  }

  writeTensors(tensors) {
    const first = this.tensorRoom(tensors.length);
    tensors.forEach(({ dtype, shape, data }, index) => {
      const at = first + index * TENSOR.size;
      const elements = this.write(data);
      const view = this.view;
      view.setInt32(at + TENSOR.type, DTYPES.indexOf(dtype), true);
      view.setInt32(at + TENSOR.rank, shape.length, true);
      shape.forEach((size, axis) => {
        view.setBigInt64(at + TENSOR.shape + 8 * axis, BigInt(size), true);
      });
      view.setUint32(at + TENSOR.data, elements, true);
    });
    return first;
  }

  /** A copy of element `index` of an array of ef_tensor. */
  readTensor(first, index = 0) {
    const at = first + index * TENSOR.size;
    const dtype = DTYPES[this.word(at + TENSOR.type)];
    const shape = [...this.sizes(at + TENSOR.shape, this.word(at + TENSOR.rank))];
    const data = new ARRAY_TYPES[dtype](countOf(shape));
    asBytes(data).set(this.bytes(this.word(at + TENSOR.data), data.byteLength));
    return { dtype, shape, data };
  }

  /** Calls a function whose last parameter is an ef_port. */
  port(name, ...values) {
    const at = this.result;
    this.call(name, ...values, at);
    const sizes = this.sizes(at + PORT.shape, this.word(at + PORT.rank));
    const sizeName = (axis) => this.text(this.word(at + PORT.sizeNames + 4 * axis)) || null;
    return Object.freeze({
      name: this.text(this.word(at + PORT.name)),
      dtype: DTYPES[this.word(at + PORT.type)],
      shape: listOf(sizes.length, (axis) => (sizes[axis] < 0 ? sizeName(axis) : sizes[axis])),
      scale: this.view.getFloat32(at + PORT.scale, true),
      zeroPoint: this.view.getInt32(at + PORT.zeroPoint, true),
    });
  }

  /** Gives [name, signature]. `states` are the model's. */
  signature(model, index, states) {
    this.call("ef_model_signature", model, index, this.result);
    const field = Object.fromEntries(
      Object.entries(SIGNATURE).map(([key, offset]) => [key, this.word(this.result + offset)]),
    );
    const signature = {
      inputs: listOf(field.inputs, (i) => this.port("ef_model_input", model, index, i)),
      outputs: listOf(field.outputs, (i) => this.port("ef_model_output", model, index, i)),
      states: listOf(field.stateCount, (i) => states[this.word(field.states + 4 * i)]),
      independentRows: field.independent !== 0,
    };
    return [this.text(field.name), Object.freeze(signature)];
  }

  /** Gives [key, value]. */
  metadataEntry(model, index) {
    const places = [this.result, this.result + 4];
    this.call("ef_model_metadata", model, index, ...places);
    return places.map((place) => this.text(this.word(place)));
  }

  labels(model) {
    const { ef_model_label_count: count, ef_model_label: label } = this.exports;
    return listOf(count(model), (i) => this.text(label(model, i) >>> 0));
  }

  /** Calls the function that saves the state of `handle`, an interpreter or a generator. */
  saveState(name, handle) {
    return this.scope(() => {
      this.call(name, handle, 0, 0, this.result);
      const size = this.word(this.result);
      const room = this.temporary(size);
      this.call(name, handle, room, size, this.result);
      return this.bytes(room, size).slice();
    });
  }

  restoreState(name, handle, saved) {
    const bytes = asBytes(saved);
    if (!bytes) throw new InputError("restoreState takes the bytes that saveState gave");
    this.scope(() => this.call(name, handle, this.write(bytes), bytes.length));
  }

  sizes(address, rank) {
    return listOf(rank, (axis) => Number(this.view.getBigInt64(address + 8 * axis, true)));
  }
}
