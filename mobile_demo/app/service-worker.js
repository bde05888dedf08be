// Keeps one whole version of the app, so that it works offline. The build writes precache.js.
// The large models are not part of it: model-store.js keeps those that the visitor asks for.
/* global FILES, VERSION */
importScripts("precache.js");

const PREFIX = `edgeflow ${self.registration.scope} `;
const CURRENT = PREFIX + VERSION;

async function store() {
  const cache = await caches.open(CURRENT);
  await cache.addAll(["./", ...FILES].map((file) => new Request(file, { cache: "reload" })));
  await self.skipWaiting();
}

async function dropOlderVersions() {
  for (const name of await caches.keys()) {
    if (name.startsWith(PREFIX) && name !== CURRENT) await caches.delete(name);
  }
  await self.clients.claim();
}

async function answer(request) {
  const stored = await caches.match(request, { cacheName: CURRENT, ignoreSearch: true });
  return stored ?? fetch(request);
}

self.addEventListener("install", (event) => event.waitUntil(store()));
self.addEventListener("activate", (event) => event.waitUntil(dropOlderVersions()));
self.addEventListener("fetch", (event) => {
  // A browser may stop this worker in the middle of a long download, so those go past it.
  const isLargeModel = event.request.url.startsWith(`${self.registration.scope}models/`);
  if (!isLargeModel) event.respondWith(answer(event.request));
});
