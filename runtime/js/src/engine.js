// Picks the WebAssembly build that suits this device, and compiles it once.
import { readBytes } from "./sources.js";

// (func (export "f") (param f32 f32 f32) (result f32)): the relaxed multiply-add of one lane.
// prettier-ignore
const PROBE = new Uint8Array([
  0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
  1, 8, 1, 0x60, 3, 0x7d, 0x7d, 0x7d, 1, 0x7d,                 // its type
  3, 2, 1, 0,                                                  // the function
  7, 5, 1, 1, 0x66, 0, 0,                                      // its export
  10, 22, 1, 20, 0,                                            // its code:
  0x20, 0, 0xfd, 0x13, 0x20, 1, 0xfd, 0x13, 0x20, 2, 0xfd, 0x13, // f32x4.splat of each parameter
  0xfd, 0x85, 0x02,                                            // f32x4.relaxed_madd
  0xfd, 0x1f, 0, 0x0b,                                         // f32x4.extract_lane 0
]);

/** The relaxed instruction may round twice, and does on processors without a fused one. */
async function fusesMultiplyAdd() {
  if (!WebAssembly.validate(PROBE)) return false;
  const { instance } = await WebAssembly.instantiate(PROBE);
  // The product is 1 + 2^-12 + 2^-26, whose last term a float32 cannot hold.
  const x = 1 + 2 ** -13;
  return instance.exports.f(x, x, -1) === 2 ** -12 + 2 ** -26;
}

async function compile() {
  const fused = await fusesMultiplyAdd();
  // Written out in full, so that bundlers find both files.
  const url = fused
    ? new URL("../wasm/edgeflow-relaxed-simd.wasm", import.meta.url)
    : new URL("../wasm/edgeflow-simd.wasm", import.meta.url);
  try {
    return { module: await WebAssembly.compile(await readBytes(url)), fused };
  } catch (cause) {
    throw new Error(`cannot load the runtime from ${url}: ${cause.message}`, { cause });
  }
}

let pending;

/** Gives {module, fused}. After a failure, such as a lost connection, it tries again. */
export function engine() {
  pending ??= compile().catch((error) => {
    pending = undefined;
    throw error;
  });
  return pending;
}
