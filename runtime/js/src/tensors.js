// Making what a caller passes into what a port takes, where that loses nothing.
import { InputError } from "./errors.js";

/** By ef_type. A float16 is held as its bits. */
export const ARRAY_TYPES = {
  float32: Float32Array,
  float16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};
export const DTYPES = Object.keys(ARRAY_TYPES);

export const countOf = (shape) => shape.reduce((count, size) => count * size, 1);
const isFixed = (size) => typeof size === "number";
// Unlike instanceof, this knows arrays from another frame.
export const kindOf = (data) => (ArrayBuffer.isView(data) ? data[Symbol.toStringTag] : undefined);
const isList = (data) => Array.isArray(data) || kindOf(data) !== undefined;

function inferredShape(count, spec, refuse) {
  if (spec.shape.filter((size) => !isFixed(size)).length > 1) {
    refuse("which has several free sizes: pass {data, shape}");
  }
  const fixed = countOf(spec.shape.filter(isFixed));
  const shape = spec.shape.map((size) => (isFixed(size) ? size : Math.floor(count / (fixed || 1))));
  if (countOf(shape) !== count) refuse(`which ${count} elements do not fill`);
  return shape;
}

function checkedShape(shape, count, spec, refuse) {
  const sizes = isList(shape) ? Array.from(shape, Number) : [NaN];
  const fits = (size, axis) =>
    Number.isSafeInteger(size) &&
    size >= 0 &&
    (size === spec.shape[axis] || !isFixed(spec.shape[axis]));
  if (sizes.length !== spec.shape.length || !sizes.every(fits)) refuse(`not of shape [${shape}]`);
  if (countOf(sizes) !== count) refuse(`and ${count} elements do not fill [${sizes}]`);
  return sizes;
}

/** Floats are rounded to the port's precision. Any other change of a value is an error. */
function converted(data, spec, refuse) {
  const ArrayType = ARRAY_TYPES[spec.dtype];
  const kind = kindOf(data);
  if (kind === ArrayType.name && spec.dtype !== "bool") return data;
  if (spec.dtype === "float16") {
    if (kind !== "Float16Array") refuse("so pass a Float16Array, or a Uint16Array of its bits");
    return new Uint16Array(data.buffer, data.byteOffset, data.length);
  }
  if (spec.scale && kind?.startsWith("Float")) {
    refuse(`which is quantized: pass round(x / ${spec.scale}) + ${spec.zeroPoint}`);
  }
  const rounds = spec.dtype.startsWith("float");
  const wide = spec.dtype.endsWith("int64");
  const result = new ArrayType(data.length);
  for (let i = 0; i < data.length; i++) {
    const value = data[i];
    if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean") {
      refuse(`so its data must be a flat list of numbers, and element ${i} is not one`);
    }
    const number = Number(value);
    if (!wide) result[i] = number;
    else if (Number.isInteger(number)) result[i] = BigInt(value);
    // Unlike ===, == compares a bigint with a number or a boolean by its exact value.
    const kept = rounds ? isFinite(result[i]) === isFinite(number) : result[i] == value;
    if (!kept || (spec.dtype === "bool" && number > 1)) refuse(`which cannot hold ${value}`);
  }
  return result;
}

/** Gives {dtype, shape, data} as the port `spec` takes it. `kind` is "input" or "state". */
export function asPortTensor(value, spec, kind) {
  const refuse = (why) => {
    const sizes = spec.shape.map((size) => size ?? "?").join(", ");
    throw new InputError(`${kind} "${spec.name}" must be ${spec.dtype}[${sizes}], ${why}`);
  };
  const { data, shape, dtype } = isList(value) ? { data: value } : (value ?? {});
  if (!isList(data)) refuse("so pass a typed array, or {data, shape}");
  if (dtype === "float16" && spec.dtype !== dtype && kindOf(data) === "Uint16Array") {
    refuse("not the bits of float16");
  }
  return {
    dtype: spec.dtype,
    shape:
      shape === undefined
        ? inferredShape(data.length, spec, refuse)
        : checkedShape(shape, data.length, spec, refuse),
    data: converted(data, spec, refuse),
  };
}
