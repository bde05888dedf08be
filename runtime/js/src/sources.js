// From whatever holds a file to its bytes.
import { InputError } from "./errors.js";

// Not an import, which a bundler would try to resolve for the browser.
const files = globalThis.process?.getBuiltinModule?.("node:fs/promises");

/** A view of the same bytes, or undefined if `source` is no buffer. */
export function asBytes(source) {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  return source instanceof ArrayBuffer ? new Uint8Array(source) : undefined;
}

/** What messages call the source; empty for bare bytes. */
export function nameOf(source) {
  if (typeof source === "string" || source instanceof URL) return String(source);
  return source?.name ?? source?.url ?? "";
}

export async function readBytes(source) {
  if (typeof source === "string" || source instanceof URL) {
    const address = String(source);
    if (files && !/^(https?|data|blob):/i.test(address)) {
      return files.readFile(/^file:/i.test(address) ? new URL(address) : address);
    }
    source = await fetch(source);
  }
  if (source instanceof Response && !source.ok) {
    throw new Error(`the server answered ${source.status} ${source.statusText}`.trim());
  }
  if (source instanceof Response || source instanceof Blob) source = await source.arrayBuffer();
  const bytes = asBytes(source);
  if (!bytes) throw new InputError("a model is a URL, a path, a Response, a Blob or bytes");
  return bytes;
}
