// Starts the pages, and shows the one that the address names, so that Back returns to the last.
import { startChatPage } from "./chat-page.js";
import { startDrawingPage } from "./drawing-page.js";
import { byId } from "./elements.js";
import { startFilePage } from "./file-page.js";
import { dropOutdatedModels } from "./model-store.js";
import { startPhotoPage } from "./photo-page.js";
import { startSpeechPage } from "./speech-page.js";

/** By the id of the page's element. Each may have `enter` and `leave`. */
const pages = new Map([
  ["draw", startDrawingPage()],
  ["photo", startPhotoPage()],
  ["speech", startSpeechPage()],
  ["chat", startChatPage()],
  ["test", startFilePage()],
]);
let current;

function showPage() {
  const named = location.hash.slice("#/".length);
  pages.get(current)?.leave?.();
  current = pages.has(named) ? named : "draw";
  byId("sheet").close();
  for (const id of pages.keys()) byId(id).hidden = id !== current;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.setAttribute("aria-current", tab.hash === `#/${current}` ? "page" : "false");
  }
  document.title = `${byId(current).getAttribute("aria-label")} · edgeflow`;
  pages.get(current)?.enter?.();
}

addEventListener("hashchange", showPage);
// The camera and the microphone must not stay on behind another app.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) pages.get(current)?.leave?.();
});
showPage();
dropOutdatedModels();
