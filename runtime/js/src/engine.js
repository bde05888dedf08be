// Picks the WebAssembly build that suits this device, and fetches and compiles it once.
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

/** Calls `make` once for each key. After a failure, such as a lost connection, it tries again. */
function remembered(promises, key, make) {
  if (!promises.has(key)) {
    const promise = make();
    promises.set(key, promise);
    promise.catch(() => promises.delete(key));
  }
  return promises.get(key);
}

// The import of env.memory, which the flags of its limits follow: a maximum, and shared.
const MEMORY_IMPORT = new TextEncoder().encode("\x03env\x06memory\x02");
const [HAS_MAXIMUM, IS_SHARED] = [1, 2];

/** Atomic instructions work on any memory, so one flag is all that ties a module to a shared one. */
function withoutSharedMemory(bytes) {
  const at = bytes.findIndex((_, start) => MEMORY_IMPORT.every((x, i) => bytes[start + i] === x));
  const flags = at + MEMORY_IMPORT.length;
  if (at < 0 || bytes[flags] !== (HAS_MAXIMUM | IS_SHARED)) throw new Error("it is another file");
  return bytes.with(flags, HAS_MAXIMUM);
}

// Written out in full, so that bundlers find the files.
function moduleUrl(fused, sameBits) {
  if (fused) return new URL("../wasm/edgeflow-relaxed-simd.wasm", import.meta.url);
  if (sameBits) return new URL("../wasm/edgeflow-emulated-fma.wasm", import.meta.url);
  return new URL("../wasm/edgeflow-simd.wasm", import.meta.url);
}

const [downloads, modules] = [new Map(), new Map()];
let fusing;

/** Gives {module, sameBits}, for a memory that is `shared` or not. `sameBits` asks for them. */
export async function engine(shared, sameBits) {
  const fused = await (fusing ??= fusesMultiplyAdd());
  const url = moduleUrl(fused, sameBits);
  try {
    const module = await remembered(modules, `${url} ${shared}`, async () => {
      const bytes = await remembered(downloads, url.href, () => readBytes(url));
      return WebAssembly.compile(shared ? bytes : withoutSharedMemory(bytes));
    });
    return { module, sameBits: fused || sameBits };
  } catch (cause) {
    downloads.delete(url.href);
    throw new Error(`cannot load the runtime from ${url}: ${cause.message}`, { cause });
  }
}
