// Builds the `wasm` preset and copies its modules into wasm/, where src/engine.js looks.
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, renameSync } from "node:fs";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";

const runtime = new URL("../", import.meta.url);
const folder = new URL("wasm/", import.meta.url);

function cmake(...options) {
  const result = spawnSync("cmake", options, { cwd: fileURLToPath(runtime), encoding: "utf8" });
  if (result.status === 0) return;
  console.error(result.error ? result.error.message : result.stdout + result.stderr);
  console.error("error: cannot build the WebAssembly modules; docs/web.md lists the tools");
  process.exit(1);
}

cmake("--preset", "wasm");
const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL || String(availableParallelism());
cmake("--build", "--preset", "wasm", "--parallel", jobs);
mkdirSync(folder, { recursive: true });
for (const name of ["relaxed-simd", "simd", "emulated-fma"].map((x) => `edgeflow-${x}.wasm`)) {
  const partial = new URL(`${name}.${process.pid}`, folder);
  copyFileSync(new URL(`build/wasm/${name}`, runtime), partial);
  renameSync(partial, new URL(name, folder));
}
