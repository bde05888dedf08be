// Downloads the large models, and keeps them in a cache that outlives the app's versions.
import { CATALOG } from "./catalog.js";
import { sizeText } from "./measuring.js";

const CACHE = `edgeflow-models ${new URL("./", location)}`;

/** Gives a Blob. `onProgress` gets the bytes so far, and `signal` cancels it. */
export async function download({ url, size }, onProgress, signal) {
  const response = await fetch(url, { signal, cache: "no-store" }).catch((cause) => {
    throw new Error("The server cannot be reached. Check your connection.", { cause });
  });
  if (!response.ok) throw new Error(`The download failed: the server answered ${response.status}.`);
  const reader = response.body.getReader();
  const parts = [];
  let received = 0;
  for (;;) {
    // A broken connection is an error or an early end, depending on the server.
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) break;
    parts.push(value);
    received += value.length;
    onProgress(received);
  }
  if (received < size) {
    throw new Error(`The download was cut off after ${sizeText(received)} of ${sizeText(size)}.`);
  }
  return new Blob(parts);
}

/** Stores the app itself for offline use. It also tries again if that failed before. */
export function keepApp() {
  // There is no service worker without HTTPS, or in some private windows. The app then needs a network.
  navigator.serviceWorker?.register("service-worker.js").catch(() => {});
}

/** Rejects if the storage is full, or if the browser gives this page none. */
export async function keep({ url }, file) {
  const cache = await caches.open(CACHE);
  await cache.put(url, new Response(file));
  keepApp();
}

/** The stored Blob, or undefined. */
export async function kept({ url }) {
  try {
    return await (await caches.match(url, { cacheName: CACHE }))?.blob();
  } catch {
    return undefined;
  }
}

export async function discard({ url }) {
  const cache = await caches.open(CACHE);
  await cache.delete(url);
}

/** No page can use or remove the models of an earlier build of the site. */
export async function dropOutdatedModels() {
  const offered = Object.values(CATALOG).filter(({ url }) => url);
  const current = offered.map(({ url }) => new URL(url, location).href);
  try {
    const cache = await caches.open(CACHE);
    for (const request of await cache.keys()) {
      if (!current.includes(request.url)) await cache.delete(request);
    }
  } catch {
    // Without storage there is nothing to drop.
  }
}
